#include <fstream>

#include "tests/runtime/support.h"
#include "tools/package/frame_writer.h"
#include "tools/support/process.h"

namespace pyhip_aot::testing {
namespace {

// Touches every checksum of a package, as `verify` does.
void read_everything(const std::string& bytes) {
  const auto package = runtime::Package::open_memory(tools::bytes_of(bytes));
  for (const format::SectionEntry* entry : package->entries()) {
    const runtime::Section section(package, *entry);
    for (uint32_t frame = 0; frame < section.index().frames()->size(); ++frame)
      section.unpack_frame(frame);
  }
}

TEST_CASE("every byte of a package is under a checksum") {
  std::string bytes = rewritten_package("gfx942", [](format::IndexT&) {});
  read_everything(bytes);
  size_t unnoticed = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char bit = static_cast<char>(1 << (i % 8));
    bytes[i] ^= bit;
    try {
      read_everything(bytes);
      ++unnoticed;
    } catch (const runtime::Error&) {  // NOLINT(bugprone-empty-catch): this is what should happen
    }
    bytes[i] ^= bit;
  }
  CHECK(unnoticed == 0);
}

TEST_CASE("a truncated, lengthened, foreign or newer package is named as such") {
  std::string bytes = read_scale_package();
  const auto open = [&](size_t size) {
    return [&bytes, size] { const Package package(bytes.data(), size); };
  };
  require_failure(PYHIP_AOT_DAMAGED_PACKAGE, {"truncated", "build it again"},
                  open(bytes.size() - 1));
  require_failure(PYHIP_AOT_DAMAGED_PACKAGE, {"truncated"}, open(20));
  require_failure(PYHIP_AOT_DAMAGED_PACKAGE, {"is empty"}, open(0));
  require_failure(PYHIP_AOT_DAMAGED_PACKAGE, {"too long"}, open(bytes.size() + 1));
  bytes[offsetof(runtime::Header, version)] = 9;
  require_failure(PYHIP_AOT_NEWER_PACKAGE, {"version 9", "upgrade"}, open(bytes.size()));
  bytes[0] = 'x';
  require_failure(PYHIP_AOT_DAMAGED_PACKAGE, {"not a pyhip-aot package"}, open(bytes.size()));
  require_failure(PYHIP_AOT_IO_ERROR, {"/no/such.pkg", "No such file"},
                  [] { const Package package("/no/such.pkg"); });
}

TEST_CASE("damaged code is found at its first launch, and nothing is launched") {
  const stand_in::State& hip = fresh_hip();
  std::string bytes = rewritten_package("gfx942", [](format::IndexT&) {});
  bytes[bytes.size() - 100] ^= 1;
  const Device device(Package(bytes.data(), bytes.size()), "hip:0");
  const Selection selection = device.op("scale").select("rows=1 cols=4");
  ScaleData data(4);
  require_failure(PYHIP_AOT_DAMAGED_PACKAGE, {"scale on gfx942", "checksum"},
                  [&] { selection.launch({data.x.data(), data.y.data()}); });
  CHECK(hip.modules.empty());
}

TEST_CASE("an index that points outside itself is refused, even with sound checksums") {
  using Change = void (*)(format::IndexT&);
  const Change change = GENERATE(
      as<Change>(), [](format::IndexT& i) { i.configs[0]->variant = 99; },
      [](format::IndexT& i) { i.configs[0]->kernels.back() = 99; },
      [](format::IndexT& i) { i.configs[0]->constants.pop_back(); },
      [](format::IndexT& i) { i.kernels[0]->argument_bytes = 5000; },
      [](format::IndexT& i) { i.kernels[0]->image = 99; },
      [](format::IndexT& i) { i.images[0] = {0, 1U << 30, 8}; },
      [](format::IndexT& i) { i.frames.clear(); }, [](format::IndexT& i) { i.groups.pop_back(); },
      [](format::IndexT& i) { i.row_keys.pop_back(); },
      [](format::IndexT& i) { i.rows[0] = {0, format::Source::Model, 9}; },
      [](format::IndexT& i) { i.generals[0] = {99, 0}; },
      [](format::IndexT& i) { i.signature->fields[0]->resolved = 1000; },
      [](format::IndexT& i) {
        i.signature->program->instructions[0] = {format::Opcode::Add, 1000, 0, 0};
      },
      [](format::IndexT& i) { i.variants[0]->work_instructions = 1000; },
      [](format::IndexT& i) { i.variants[0]->steps[0]->dispatch->scalars[0] = {4095, 8, 0}; });
  const std::string bytes = rewritten_package("gfx942", change);
  require_failure(PYHIP_AOT_DAMAGED_PACKAGE, {"the index of scale on gfx942"}, [&] {
    Device(Package(bytes.data(), bytes.size()), "target:gfx942").op("scale");
  });
}

TEST_CASE("a file replaced by a rename goes on serving those who have it open") {
  const stand_in::State& hip = fresh_hip();
  const std::string path = kBuild + "/tests/replaced.pkg";
  tools::write_file(path, read_scale_package());
  const Package old(path);
  tools::write_file(path, rewritten_package("gfx942", [](format::IndexT& index) {
                      for (const auto& kernel : index.kernels) kernel->symbol = "scale_newer";
                    }));
  const Package fresh(path);
  std::filesystem::remove(path);
  ScaleData data(4);
  for (const Package* package : {&old, &fresh})
    Device(*package).op("scale").select("rows=1 cols=4").launch({data.x.data(), data.y.data()});
  CHECK(hip.launches.at(0).symbol == "scale_apply_l64_sound");
  CHECK(hip.launches.at(1).symbol == "scale_newer");
}

TEST_CASE("a file that is written over serves what was read, and refuses the rest") {
  fresh_hip();
  const std::string path = kBuild + "/tests/overwritten.pkg";
  const std::string old = read_scale_package();
  const std::string other =
      GENERATE_COPY(rewritten_package("gfx942", [](format::IndexT&) {}), old.substr(0, 500),
                    std::string(), std::string(2 * old.size(), 'x'));
  const auto copy_over = [&](const std::string& bytes) { std::ofstream(path) << bytes; };
  copy_over(old);
  const Package package(path);
  const Op op = Device(package).op("scale");
  const Op unlaunched = Device(Package(path)).op("scale");
  const Package unused(path);
  ScaleData data(100 * 512);
  const auto launch = [&](const char* problem) {
    op.select(problem).launch({data.x.data(), data.y.data()});
  };
  launch("rows=1 cols=4");
  copy_over(other);
  launch("rows=2 cols=4");
  const std::initializer_list<const char*> cause = {"overwritten.pkg was overwritten", "rename"};
  require_failure(PYHIP_AOT_DAMAGED_PACKAGE, cause, [&] {
    unlaunched.select("rows=1 cols=4").launch({data.x.data(), data.y.data()});
  });
  require_failure(PYHIP_AOT_DAMAGED_PACKAGE, cause,
                  [&] { Device(unused, "target:gfx1100").op("scale"); });
  copy_over(old);
  unlaunched.select("rows=100 cols=512").launch({data.x.data(), data.y.data()});
  CHECK(data.is_scaled_by(2));
}

TEST_CASE("a size that a frame only claims is refused") {
  const std::string bytes = rewritten_package("gfx942", [](format::IndexT& index) {
    const format::Frame frame = index.frames[0];
    index.frames[0] = {0, frame.packed_bytes(), UINT32_MAX, frame.checksum()};
  });
  CHECK_THROWS_WITH(read_everything(bytes), Catch::Contains("over the limit of 1 GiB"));
}

TEST_CASE("a name in a package cannot lead extract out of its folder") {
  const std::string folder = kBuild + "/tests/extracted";
  const auto rename = [](format::IndexT& index) { index.kernels[0]->name = "../../../escaped"; };
  for (const std::string& bytes :
       {rewritten_package("gfx942", rename), rewritten_package("..", [](format::IndexT&) {})}) {
    tools::write_file(folder + ".pkg", bytes);
    const tools::Captured result =
        tools::capture({kBuild + "/bin/pyhip-aot", "extract", folder + ".pkg", "-o", folder});
    CHECK_FALSE(result.succeeded);
    CHECK_THAT(result.output, Catch::Contains("cannot be a file's"));
  }
}

TEST_CASE("a new code object leaves most frames as they were") {
  const auto frames_of = [](int first) {
    format::IndexT index;
    index.provenance = std::make_unique<format::ProvenanceT>();
    tools::FrameWriter writer(index);
    for (int i = first; i < 2000; ++i) writer.add(std::to_string(10000 + i).append(10000, ' '));
    writer.finish();
    std::set<uint64_t> checksums;
    for (const format::Frame& frame : index.frames) checksums.insert(frame.checksum());
    return checksums;
  };
  const std::set<uint64_t> before = frames_of(1);
  const std::set<uint64_t> after = frames_of(0);
  CHECK(std::ranges::count_if(after, [&](uint64_t frame) { return !before.contains(frame); }) <
        std::ssize(after) / 4);
}

TEST_CASE("a package opens from memory at any alignment") {
  const std::string bytes = "." + read_scale_package();
  const Device device(Package(&bytes[1], bytes.size() - 1), "target:gfx942");
  CHECK(device.op("scale").select("rows=100 cols=512").match == PYHIP_AOT_MATCH_EXACT);
}

TEST_CASE("targets match by the target-ID rules, never by a prefix") {
  using runtime::target_serves;
  CHECK(target_serves("gfx942", "gfx942:sramecc+:xnack-"));
  CHECK(target_serves("gfx942:xnack-", "gfx942:sramecc+:xnack-"));
  CHECK_FALSE(target_serves("gfx942:xnack+", "gfx942:sramecc+:xnack-"));
  CHECK_FALSE(target_serves("gfx90a", "gfx90"));
  CHECK_FALSE(target_serves("gfx1100", "gfx11000"));
  CHECK(target_serves("sm_90a", "sm_90"));
  CHECK_FALSE(target_serves("sm_100a", "sm_103"));
  CHECK((target_serves("sm_100f", "sm_100") && target_serves("sm_100f", "sm_103")));
  CHECK_FALSE((target_serves("sm_100f", "sm_120") || target_serves("sm_103f", "sm_100")));
}

TEST_CASE("a missing target or op lists what the package has") {
  fresh_hip({"gfx950:xnack-", "gfx803"});
  const Package package(kScalePackage);
  require_failure(PYHIP_AOT_MISSING_TARGET,
                  {"no code for gfx950", "gfx1100", "-DPYHIP_AOT_TARGETS=gfx950"},
                  [&] { const Device device(package, "hip:0"); });
  require_failure(PYHIP_AOT_MISSING_TARGET, {"no code for gfx803", "not among the targets"},
                  [&] { const Device device(package, "hip:1"); });
  require_failure(PYHIP_AOT_MISSING_OP, {"no op gemm for gfx942", "it has scale", "PYHIP_AOT_OPS"},
                  [&] { Device(package, "target:gfx942").op("gemm"); });
}

}  // namespace
}  // namespace pyhip_aot::testing
