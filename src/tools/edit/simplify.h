// Makes a document's main graph smaller without changing what it computes.
#pragma once

#include "tools/edit/evaluator.h"

namespace falconet::tools {

/// What becomes of a weight that is stored narrow and cast to a wider type.
enum class NarrowWeights : std::uint8_t { keep, widen };

/// Replaces what depends on no input by its value, unless that would make the file larger. Where
/// the model fixes its inputs' shapes, Shape and Size depend on none either.
void fold_constants(Document& document, const Sample& sample, const EvaluationContext& context,
                    NarrowWeights narrow_weights);

/// Folds batch normalization, and constant per-channel scales and shifts, into the convolution
/// before them.
void fold_into_convolutions(GraphProto& graph);

/// Both of the above, with clean-ups before and after. `sample` is any input that the model takes.
void simplify(Document& document, const Sample& sample, const EvaluationContext& context,
              NarrowWeights narrow_weights);

}  // namespace falconet::tools
