// Lets a program hold one copy of a layer that the model repeats, and writes out the others later.
//
// The layer is cut off from the steps around it. It reads placeholders, which no step produces, and
// constants that differ by layer (see `per_layer`). The steps after it read its results through
// placeholders too. Whatever the optimizations then do to it is right for every layer.
#pragma once

#include <span>
#include <vector>

#include "ir/builder.h"

namespace falconet {

struct Repetition {
  /// Before layer `when`, or after the last if that is their count, a placeholder takes a value.
  struct Link {
    std::size_t when;
    std::size_t source;  ///< The number of one of the `sources`.
    ValueId placeholder;
    bool enters;  ///< Whether the layer reads the placeholder, rather than the steps after it.
  };

  /// By layer: its nodes, in the same order in each. The program's steps name those of the first.
  std::span<const std::vector<const NodeInfo*>> nodes;
  /// In the order of their `when`.
  std::vector<Link> links{};
  /// The program's last outputs are not the model's. They are what links read, and what every layer
  /// reads, so that no rewrite takes those for its own.
  std::size_t sources = 0;

  ValueId source_of(const Link& link, const Program& program) const {
    return program.outputs[program.outputs.size() - sources + link.source];
  }
};

/// Makes an ordinary program, without dead values. A step that would do the same in each layer runs
/// only once.
void unroll(Program& program, const Repetition& repetition, BuildContext& context);

}  // namespace falconet
