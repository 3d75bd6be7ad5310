// Passes control between a scheduler and its lanes, each of which has a stack of its own. After a
// fault the lanes are dropped where they stand, since device code has nothing to destroy.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <exception>
#include <utility>

#include "simulator/stacks.h"

namespace pyhip_aot::simulator {

class Fibers {
 public:
  using Context = boost::context::detail::fcontext_t;

  // A lane that will call `run` with the owner that first resumes it. `run` ends by suspending.
  template <class Owner, void (Owner::*run)()>
  static Context start(void* stack_top) {
    return boost::context::detail::make_fcontext(stack_top, Stacks::kBytes,
                                                 [](boost::context::detail::transfer_t from) {
                                                   auto& owner = *static_cast<Owner*>(from.data);
                                                   *owner.fibers_.leaver_ = from.fctx;
                                                   (owner.*run)();
                                                 });
  }

  // Runs the lane, and those that it passes to, until one suspends. Each keeps its place in the
  // Context by which it was entered.
  void resume(Context& lane, void* owner) {
    owner_ = owner;
    running_ = &scheduler_;
    pass_to(lane);
    if (failure_) std::rethrow_exception(failure_);
  }

  // Lanes mostly stop at the same place, so going straight to the next keeps returns predictable.
  void pass_to(Context& next) {
    leaver_ = std::exchange(running_, &next);
    const Context left = boost::context::detail::jump_fcontext(next, owner_).fctx;
    *leaver_ = left;
  }

  void suspend() { pass_to(scheduler_); }

  // An exception must not unwind into the kernel, so it is carried over to the scheduler's stack.
  template <class Check>
  void guard(const Check& check) {
    try {
      check();
      return;
    } catch (...) {
      failure_ = std::current_exception();
    }
    suspend();
  }

 private:
  Context scheduler_ = nullptr;
  Context* running_ = nullptr;
  Context* leaver_ = nullptr;
  void* owner_ = nullptr;
  std::exception_ptr failure_;
};

}  // namespace pyhip_aot::simulator
