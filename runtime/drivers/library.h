// Finds a driver's shared library at run time.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace pyhip_aot::runtime {

class Library {
 public:
  // Takes the copy that the process has already loaded, wherever it lies, if its file name starts
  // with `stem`; two GPU runtimes in one process do not share streams or memory. Otherwise loads
  // the first of `names` that exists. A library is never unloaded, as GPU runtimes do not survive
  // it.
  Library(std::string_view stem, std::initializer_list<const char*> names, const char* remedy);

  static Library hip();
  static Library cuda();

  // HIP keeps a failure until someone asks for it, and PyTorch would take ours for its own.
  void forget_last_error() const {
    if (take_last_error_ != nullptr) take_last_error_();
  }

  template <class Function>
  Function* optional(const char* name) const {
    return reinterpret_cast<Function*>(find(name));
  }

  template <class Function>
  Function* required(const char* name) const {
    return reinterpret_cast<Function*>(require(name));
  }

 private:
  void* find(const char* name) const;
  void* require(const char* name) const;

  std::string path_;
  const char* remedy_;
  void* handle_ = nullptr;
  int (*take_last_error_)() = nullptr;
};

// A function of a driver's C interface, with the name to give when it fails.
template <class... Arguments>
class DriverFunction {
 public:
  DriverFunction(const Library& library, const char* name)
      : library_(library), name_(name), function_(library.required<int(Arguments...)>(name)) {}

  const char* name() const { return name_; }
  int operator()(Arguments... arguments) const {
    const int status = function_(arguments...);
    if (status != 0) library_.forget_last_error();
    return status;
  }

 private:
  const Library& library_;
  const char* name_;
  int (*function_)(Arguments...);
};

// Lets this thread load code while any thread captures a graph, without spoiling the capture.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const DriverFunction<int*>& exchange_mode)
      : exchange_mode_(exchange_mode) {
    exchanged_ = exchange_mode_(&mode_) == 0;
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() {
    if (exchanged_) exchange_mode_(&mode_);
  }

 private:
  static constexpr int kRelaxed = 2;  // in both HIP and CUDA

  const DriverFunction<int*>& exchange_mode_;
  int mode_ = kRelaxed;
  bool exchanged_;
};

}  // namespace pyhip_aot::runtime
