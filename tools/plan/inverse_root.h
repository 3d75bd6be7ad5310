// 1 / sqrt(n) in a plan's program, which has only integers.
#pragma once

#include "tools/plan/graph.h"

namespace pyhip_aot::tools {

// The bits of the nearest f32, for n from 1 to 1024. Any other n counts as the nearer of those.
inline Node inverse_root_bits(Graph& graph, Node n) {
  using enum format::Opcode;
  const auto with = [&](format::Opcode opcode, Node a, int64_t b) {
    return graph.operation(opcode, a, graph.literal(b));
  };
  // Powers of 4 bring n above 256, where the result lies in [2^-5, 2^-4).
  constexpr int64_t kUnit = int64_t{1} << 23;
  n = with(Min, with(Max, n, 1), 1024);
  Node exponent = graph.literal((127 - 5) * kUnit);
  for (const int64_t doublings : {4, 2, 1}) {
    const int64_t factor = int64_t{1} << (2 * doublings);
    const Node is_small = with(LessEqual, n, 1024 / factor);
    n = graph.operation(Choose, is_small, with(Multiply, n, factor), n);
    exponent = graph.operation(Add, exponent, with(Multiply, is_small, doublings * kUnit));
  }
  // Newton's method, with five bits more than an f32 has.
  const Node square = graph.operation(Divide, graph.literal(int64_t{1} << 62), n);
  Node root = graph.literal(int64_t{3} << 27);
  for (int step = 0; step < 5; ++step) {
    const Node quotient = graph.operation(Divide, with(Multiply, square, 16), root);
    root = with(Divide, graph.operation(Add, root, quotient), 2);
  }
  return graph.operation(Add, exponent,
                         with(Subtract, with(Divide, with(Add, root, 16), 32), kUnit));
}

}  // namespace pyhip_aot::tools
