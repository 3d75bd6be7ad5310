#include "tools/check/reference.h"

#include <dlfcn.h>

#include <numeric>

#include "pyhip_aot/reference_numbers.hpp"
#include "tools/support/installation.h"
#include "tools/support/parallel.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr double kFlopsForOneCheck = 4e8;
constexpr int64_t kMostElements = int64_t{1} << 22;
constexpr int64_t kFewestSamples = 1024;
constexpr int64_t kMostSamples = 1 << 16;
constexpr int64_t kSamplesInARow = 32;

const pyhip_aot_reference* load_plugin(std::vector<fs::path> places, const std::string& op) {
  const std::string file_name = op + ".so";
  for (const fs::path& place : places) {
    if (!fs::exists(place)) refuse("--references {} does not exist", shown(place));
  }
  places.push_back(installation::references());
  for (const fs::path& place : places) {
    const fs::path file = fs::absolute(fs::is_directory(place) ? place / file_name : place);
    if (file.filename() != file_name || !fs::exists(file)) continue;
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, "pyhip_aot_reference_entry") : nullptr;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it is per thread
    if (entry == nullptr) refuse("{} is not a reference plugin: {}", shown(file), dlerror());
    const auto* plugin = reinterpret_cast<decltype(pyhip_aot_reference_entry)*>(entry)();
    if (plugin->version > PYHIP_AOT_REFERENCE_VERSION)
      refuse("{} needs a newer pyhip-aot", shown(file));
    return plugin;
  }
  refuse("{} has no reference; build its reference.cpp as {} and give that with --references", op,
         file_name);
}

// Along an axis of stride 0 the device holds one slice, so the host's must all be the same.
void repeat_shared_slices(HostTensor& tensor, const runtime::Region& region) {
  auto slice = static_cast<size_t>(tensor.element_bytes);
  for (int axis = region.rank; axis-- > 0; slice *= region.shape[axis]) {
    if (region.strides[axis] != 0) continue;
    const size_t whole = slice * region.shape[axis];
    for (size_t at = 0; at < tensor.data.size(); at += slice) {
      if (at % whole != 0) std::copy_n(&tensor.data[at - slice], slice, &tensor.data[at]);
    }
  }
}

}  // namespace

Reference::Reference(const std::vector<fs::path>& places, const runtime::ResolvedProblem& problem,
                     Inputs inputs)
    : op_(problem.type().op()),
      plugin_(load_plugin(places, op_)),
      seed_(inputs.seed),
      flops_(std::abs(static_cast<double>(problem[problem.type().signature().flops()]))),
      tensors_(describe_tensors(problem)),
      field_values_(problem.fields().size()),
      raw_() {
  for (uint32_t i = 0; i < field_values_.size(); ++i) {
    field_values_[i] = problem.type().spell_field(i, problem.fields()[i]);
    raw_fields_.push_back({problem.type().field(i).name()->c_str(), field_values_[i].c_str()});
  }
  for (HostTensor& tensor : tensors_) {
    const bool is_read = tensor.access != format::Access::Out;
    if (is_read) tensor.data.resize(tensor.bytes());
    raw_tensors_.push_back({tensor.name.c_str(), tensor.dtype.c_str(), tensor.elements,
                            is_read ? tensor.data.data() : nullptr});
  }
  raw_ = {raw_fields_.data(), raw_fields_.size(), raw_tensors_.data(), raw_tensors_.size(),
          inputs.exact ? 1 : 0};
  check(plugin_->make_inputs(&raw_, seed_));
  for (uint32_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i].is_optional && raw_tensors_[i].elements == 0) tensors_[i].elements = 0;
    repeat_shared_slices(tensors_[i],
                         problem.region(*problem.type().signature().tensors()->Get(i), nullptr));
  }
}

void Reference::check(const char* failure) const {
  if (failure != nullptr) refuse("the reference of {} failed: {}", op_, failure);
}

std::vector<int64_t> Reference::choose_elements(const HostTensor& output) const {
  std::vector<int64_t> elements;
  if (flops_ <= kFlopsForOneCheck && output.elements <= kMostElements) {
    elements.resize(output.elements);
    std::iota(elements.begin(), elements.end(), 0);
    return elements;
  }
  const double affordable =
      kFlopsForOneCheck / 4 / std::max(flops_, 1.0) * static_cast<double>(output.elements);
  const auto samples =
      static_cast<int64_t>(std::clamp<double>(affordable, kFewestSamples, kMostSamples));
  const int64_t columns = output.shape.back();
  const int64_t last_row = (output.elements / columns) - 1;
  reference::Random random(seed_);
  for (int64_t i = 0; i < samples / kSamplesInARow; ++i) {
    const int64_t start = (i < 2 ? i * last_row : random.between(0, last_row)) * columns;
    elements.insert(elements.end(), {start, start + columns - 1});
    for (int64_t j = 2; j < kSamplesInARow; ++j)
      elements.push_back(start + random.between(0, columns - 1));
  }
  std::ranges::sort(elements);
  elements.erase(std::ranges::unique(elements).begin(), elements.end());
  return elements;
}

Expectation Reference::expect(const HostTensor& output) const {
  Expectation expectation = {};
  check(plugin_->tolerance(&raw_, output.name.c_str(), &expectation.tolerance));
  if (expectation.tolerance.reviewed != 0) return expectation;
  expectation.elements = choose_elements(output);
  expectation.values.resize(expectation.elements.size());
  expectation.magnitudes.resize(expectation.elements.size());
  map_ranges(std::ssize(expectation.elements), 256, [&](int64_t begin, int64_t end) {
    check(plugin_->expect(&raw_, output.name.c_str(), expectation.elements.data() + begin,
                          end - begin, expectation.values.data() + begin,
                          expectation.magnitudes.data() + begin));
    return true;
  });
  return expectation;
}

std::string Reference::review(const HostTensor& output, std::vector<std::string>& results) const {
  std::vector<pyhip_aot_reference_tensor> tensors = raw_tensors_;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors_[i].access != format::Access::In) tensors[i].data = results[i].data();
  }
  pyhip_aot_reference_problem result = raw_;
  result.tensors = tensors.data();
  const char* fault = plugin_->review(&result, output.name.c_str());
  return fault != nullptr ? fault : "";
}

}  // namespace pyhip_aot::tools
