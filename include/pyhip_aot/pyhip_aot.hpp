// C++17 over the C ABI: handles that close themselves, and exceptions in place of statuses.
// pyhip_aot.h says what each call does.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "pyhip_aot/pyhip_aot.h"

namespace pyhip_aot {

class Exception : public std::runtime_error {
 public:
  explicit Exception(const pyhip_aot_error& error)
      : std::runtime_error(error.message), status_(error.status) {}
  pyhip_aot_status status() const { return status_; }

 private:
  pyhip_aot_status status_;
};

namespace detail {

template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  pyhip_aot_error error;  // NOLINT(*-member-init): written only on failure
  if (function(arguments..., &error) != PYHIP_AOT_OK) throw Exception(error);
}

}  // namespace detail

using Problem = pyhip_aot_problem;

struct Workspace {
  void* data = nullptr;
  uint64_t bytes = 0;
};

// One dimension running over a range, such as {"m", 1, 8192}; by default, none.
struct Range {
  const char* dim = nullptr;
  int64_t first = 0;
  int64_t last = 0;
};

// Valid for as long as its device is.
struct Selection : pyhip_aot_selection {
  void launch(std::initializer_list<const void*> tensors, Workspace workspace = {},
              void* stream = nullptr) const {
    launch(tensors.begin(), tensors.size(), workspace, stream);
  }

  void launch(const void* const* tensors, size_t count, Workspace workspace, void* stream) const {
    detail::call(pyhip_aot_launch, this, tensors, count, workspace.data, workspace.bytes, stream);
  }
};

// Keeps its device open.
class Op {
 public:
  Op(std::shared_ptr<pyhip_aot_device> device, const char* name) : device_(std::move(device)) {
    detail::call(pyhip_aot_find_op, device_.get(), name, &op_);
  }

  pyhip_aot_op* handle() const { return op_; }

  // `text` reads "m=16 n=4096 k=4096 dtype=fp16".
  Problem problem(const std::string& text = "") const {
    Problem problem;
    detail::call(pyhip_aot_problem_init, op_, &problem, text.c_str());
    return problem;
  }

  void set(Problem& problem, const char* field, int64_t value) const {
    detail::call(pyhip_aot_problem_set, op_, &problem, field, value);
  }

  std::vector<pyhip_aot_field_info> fields() const {
    return describe_all(pyhip_aot_describe_field);
  }

  std::vector<pyhip_aot_tensor_info> tensors() const {
    return describe_all(pyhip_aot_describe_tensor);
  }

  std::vector<pyhip_aot_layout> layouts(const Problem& problem) const {
    std::vector<pyhip_aot_layout> all(tensors().size());
    detail::call(pyhip_aot_tensor_layouts, op_, &problem, all.data(), all.size());
    return all;
  }

  Selection select(const Problem& problem) const {
    Selection selection;
    detail::call(pyhip_aot_select, op_, &problem, &selection);
    return selection;
  }

  Selection select(const std::string& text) const { return select(problem(text)); }

  Selection select_config(const Problem& problem, const std::string& config) const {
    Selection selection;
    detail::call(pyhip_aot_select_config, op_, &problem, config.c_str(), &selection);
    return selection;
  }

  void preload(const Problem& problem, Range range = {}) const {
    detail::call(pyhip_aot_preload, op_, &problem, range.dim, range.first, range.last);
  }

  uint64_t max_workspace(const Problem& problem, Range range = {}) const {
    uint64_t bytes = 0;
    detail::call(pyhip_aot_max_workspace, op_, &problem, range.dim, range.first, range.last,
                 &bytes);
    return bytes;
  }

  uint64_t selection_count(pyhip_aot_match match) const {
    return pyhip_aot_selection_count(op_, match);
  }

 private:
  template <class Info>
  std::vector<Info> describe_all(int (*describe)(const pyhip_aot_op*, size_t, Info*)) const {
    std::vector<Info> all;
    for (Info info = {}; describe(op_, all.size(), &info) != 0;) all.push_back(info);
    return all;
  }

  std::shared_ptr<pyhip_aot_device> device_;
  pyhip_aot_op* op_ = nullptr;
};

// How a generated op header turns a field into a problem's value.
template <class T>
int64_t field_value(const std::optional<T>& field) {
  if (!field) return PYHIP_AOT_UNSET;
  if constexpr (std::is_same_v<T, float>) {
    uint32_t bits = 0;
    std::memcpy(&bits, &*field, sizeof(bits));
    return bits;
  } else {
    return static_cast<int64_t>(*field);
  }
}

// An op with named fields and tensors. `Spec` comes from a generated header, such as
// pyhip_aot::ops::Gemm from <pyhip_aot/ops/gemm.hpp>, and may be older or newer than the package.
template <class Spec>
class TypedOp : public Op {
 public:
  explicit TypedOp(std::shared_ptr<pyhip_aot_device> device)
      : Op(std::move(device), Spec::kName), unset_(Op::problem()) {
    for (size_t i = 0; i < positions_.size(); ++i) {
      positions_[i] = pyhip_aot_field_index(handle(), Spec::kFields[i]);
    }
  }

  Problem problem(const typename Spec::Problem& fields) const {
    Problem result = unset_;
    const auto values = Spec::values(fields);
    for (size_t i = 0; i < values.size(); ++i) {
      if (positions_[i] >= 0) {
        result.values[positions_[i]] = values[i];
      } else if (values[i] != PYHIP_AOT_UNSET) {
        // This throws, naming the field that the package lacks.
        set(result, Spec::kFields[i], values[i]);
      }
    }
    return result;
  }

  Selection select(const typename Spec::Problem& fields) const {
    return Op::select(problem(fields));
  }

  // Selects and launches.
  void operator()(const typename Spec::Problem& fields, const typename Spec::Tensors& tensors,
                  Workspace workspace = {}, void* stream = nullptr) const {
    const auto pointers = Spec::pointers(tensors);
    select(fields).launch(pointers.data(), pointers.size(), workspace, stream);
  }

 private:
  Problem unset_;
  std::array<int, Spec::kFields.size()> positions_ = {};
};

class Package {
 public:
  explicit Package(const std::string& path) {
    pyhip_aot_package* package = nullptr;
    detail::call(pyhip_aot_open, path.c_str(), &package);
    package_.reset(package, pyhip_aot_close);
  }

  // `data` must outlive the package and its devices.
  Package(const void* data, size_t bytes) {
    pyhip_aot_package* package = nullptr;
    detail::call(pyhip_aot_open_memory, data, bytes, &package);
    package_.reset(package, pyhip_aot_close);
  }

  // The lowest first: Package::layered({Package("kernels.pkg"), Package("tuned.pkg")}).
  static Package layered(const std::vector<Package>& layers) {
    std::vector<const pyhip_aot_package*> handles;
    handles.reserve(layers.size());
    for (const Package& layer : layers) handles.push_back(layer.handle());
    pyhip_aot_package* package = nullptr;
    detail::call(pyhip_aot_open_layers, handles.data(), handles.size(), &package);
    return Package(package);
  }

  const pyhip_aot_package* handle() const { return package_.get(); }

 private:
  explicit Package(pyhip_aot_package* owned) : package_(owned, pyhip_aot_close) {}

  std::shared_ptr<pyhip_aot_package> package_;
};

struct DeviceOptions {
  int32_t max_cus = 0;
  bool force_general = false;
  uint64_t max_workspace_bytes = UINT64_MAX;
  std::vector<std::string> banned = {};
  pyhip_aot_miss_callback on_miss = nullptr;
  void* user_data = nullptr;
  std::string miss_log = {};
  uint64_t max_miss_log_bytes = 0;
  bool no_dependent_launch = false;
};

class Device {
 public:
  // An empty name is the first GPU.
  explicit Device(const Package& package, const std::string& name = "",
                  const DeviceOptions& options = {}) {
    std::vector<const char*> banned;
    banned.reserve(options.banned.size());
    for (const std::string& kernel : options.banned) banned.push_back(kernel.c_str());
    pyhip_aot_device_options plain = PYHIP_AOT_DEVICE_OPTIONS_INIT;
    plain.max_cus = options.max_cus;
    plain.force_general = options.force_general ? 1 : 0;
    plain.max_workspace_bytes = options.max_workspace_bytes;
    plain.banned = banned.data();
    plain.banned_count = banned.size();
    plain.on_miss = options.on_miss;
    plain.user_data = options.user_data;
    plain.miss_log = options.miss_log.empty() ? nullptr : options.miss_log.c_str();
    plain.max_miss_log_bytes = options.max_miss_log_bytes;
    plain.no_dependent_launch = options.no_dependent_launch ? 1 : 0;
    pyhip_aot_device* device = nullptr;
    detail::call(pyhip_aot_device_open, package.handle(), name.c_str(), &plain, &device);
    device_.reset(device, pyhip_aot_device_close);
    name_ = !name.empty() ? name : std::strncmp(target(), "gfx", 3) == 0 ? "hip:0" : "cuda:0";
  }

  // Such as "hip:0", even if it was opened with no name.
  const std::string& name() const { return name_; }

  pyhip_aot_device* handle() const { return device_.get(); }
  const char* target() const { return pyhip_aot_device_target(device_.get()); }

  std::vector<std::string> op_names() const {
    std::vector<std::string> names;
    while (const char* name = pyhip_aot_op_name(handle(), names.size())) names.emplace_back(name);
    return names;
  }

  Op op(const std::string& name) const { return {device_, name.c_str()}; }

  template <class Spec>
  TypedOp<Spec> op() const {
    return TypedOp<Spec>(device_);
  }

 private:
  std::shared_ptr<pyhip_aot_device> device_;
  std::string name_;
};

}  // namespace pyhip_aot
