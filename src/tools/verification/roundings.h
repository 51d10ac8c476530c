// The nodes of a model that round coarsely: to 8 bits, to 16-bit floats, or to a random choice.
//
// Two correct engines differ in the last bits of a float, so they round a near tie to different
// sides. That error is carried into the next layer and flips more ties, until the outputs are as
// far from each other as from the unrounded model's. So no fixed tolerance suits such models.
#pragma once

#include "tools/edit/graph_utilities.h"
#include "tools/runner/values.h"

namespace falconet::tools {

/// The results of those nodes in the main graph, but for rounded weights.
Names rounded_values(const Document& document);

/// Makes each of these values an input, which its consumers take in place of the node's result.
/// Returns the names that those results have now.
Renaming cut_at(GraphProto& graph, const Values& values);

/// Multiplies what each quantization and random choice reads by random factors within `amplitude`
/// of one, at any depth. Each `draw` has other factors, and every second one leaves out the
/// roundings that a device is free to. False if there is no such node.
bool add_dither(Document& document, double amplitude, int draw);

/// Gives each random operator a seed of its own, which differs for each `draw`. False if there is
/// no such node.
bool reseed(Document& document, int draw);

/// The relative error that rounding to this type explains; zero unless it is a 16-bit float.
double rounding_error(DType dtype);

/// The same if every node's result were rounded, as some engines do in a model that computes in
/// 16-bit floats. Zero for any other model.
double accumulated_rounding_error(Document document, const Model& model);

}  // namespace falconet::tools
