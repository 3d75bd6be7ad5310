// Passes control between a scheduler and its lanes, each of which has a stack of its own. After a
// fault the lanes are dropped where they stand, since device code has nothing to destroy.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <exception>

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
                                                   owner.fibers_.scheduler_ = from.fctx;
                                                   (owner.*run)();
                                                 });
  }

  // Runs the lane until it suspends, and gives where it then stands.
  Context resume(Context lane, void* owner) {
    lane = boost::context::detail::jump_fcontext(lane, owner).fctx;
    if (failure_) std::rethrow_exception(failure_);
    return lane;
  }

  void suspend() { scheduler_ = boost::context::detail::jump_fcontext(scheduler_, nullptr).fctx; }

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
  std::exception_ptr failure_;
};

}  // namespace pyhip_aot::simulator
