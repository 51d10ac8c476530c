// The primitives whose work is sequential or data-dependent. A back end that has no kernel for
// one runs it on the host. ir/primitive.h lists them with the others.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/arithmetic.h"

namespace falconet {

/// How a new value joins the one that is already there.
enum class Combine : std::uint8_t { replace, add, multiply, minimum, maximum };

/// Each output combines the inputs along `axis` up to and including its own.
struct Cumulative {
  static constexpr std::string_view name = "Cumulative";
  Combine combine = Combine::add;
  Index axis = 0;
  bool operator==(const Cumulative&) const = default;
};

/// Inputs: data, and indices of the output's shape. Each output is the data at its own position,
/// but with its index along `axis`. Indices are checked as Gather's are.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  Index axis = 0;
  bool operator==(const GatherElements&) const = default;
};

/// A Gather with a third input, an int64 scalar that says how many of the indices are real. The
/// rest of the output is left unwritten.
struct PartialGather {
  static constexpr std::string_view name = "PartialGather";
  Index axis = 0;
  bool operator==(const PartialGather&) const = default;
};

/// Inputs: data, indices, and updates of the indices' shape. The output is the data, after each
/// update in row-major order has gone to the place that GatherElements would read. Once the
/// program is laid out, the data lies where the output does, so the step writes only the updates.
struct Scatter {
  static constexpr std::string_view name = "Scatter";
  Index axis = 0;
  Combine combine = Combine::replace;
  bool operator==(const Scatter&) const = default;
};

/// The int64 indices that order `axis`, or as many of the first as the output has room for. Equal
/// elements keep their order, and NaN is the largest.
struct Sort {
  static constexpr std::string_view name = "Sort";
  Index axis = 0;
  bool descending = false;
  bool operator==(const Sort&) const = default;
};

// The next three have a last output, an int64 scalar, that says how many results there are. What
// follows those in a list is left unwritten.

/// Input: bools. Output: the coordinates of the true ones [rank,count].
struct NonZero {
  static constexpr std::string_view name = "NonZero";
  bool operator==(const NonZero&) const = default;
};

/// Input: rows [R,L]. Outputs, each [R]: where each distinct row first occurs; which
/// distinct row each row is; how often each distinct row occurs.
struct Unique {
  static constexpr std::string_view name = "Unique";
  bool sorted = true;  ///< Otherwise in order of first occurrence.
  bool operator==(const Unique&) const = default;
};

/// Inputs: opposite corners [N,B,4], scores [N,C,B], and scalars for the overlap and the score
/// that must be exceeded. Output: sample, class and box of the survivors [N*C*limit,3].
struct NonMaxSuppression {
  static constexpr std::string_view name = "NonMaxSuppression";
  Index limit = 0;  ///< The most boxes kept for one class of one sample.
  bool operator==(const NonMaxSuppression&) const = default;
};

/// The discrete Fourier transform of real signals [...,L,1] or complex ones [...,L,2]. The output
/// [...,K,2] has the first K frequencies. The inverse is divided by L.
///
/// With a `hop`, it is a short-time transform. A second input is a window [L], the signals are
/// longer, and the output [...,frames,K,2] has the transform of each frame times the window.
struct Fourier {
  static constexpr std::string_view name = "Fourier";
  bool inverse = false;
  Index hop = 0;  ///< The samples from one frame to the next.
  bool operator==(const Fourier&) const = default;
};

/// Input [N,M,M], output [N].
struct Determinant {
  static constexpr std::string_view name = "Determinant";
  bool operator==(const Determinant&) const = default;
};

/// The same bits as another type of the same size.
struct Reinterpret {
  static constexpr std::string_view name = "Reinterpret";
  bool operator==(const Reinterpret&) const = default;
};

struct RandomStream;

/// No inputs; the output is float32 or float64, uniform in [0, 1). With a seed, each run goes on
/// where the last one stopped. Without one, two equal steps give different numbers.
struct Random {
  static constexpr std::string_view name = "Random";
  std::optional<std::uint32_t> seed{};
  RandomStream* stream = nullptr;  ///< The runtime sets it where there is a seed.
  bool operator==(const Random&) const = default;
};

/// A gate's function, with the parameters that ONNX gives it.
struct GateFunction {
  enum class Kind : std::uint8_t {
    sigmoid,
    tanh,
    relu,
    affine,
    leaky_relu,
    thresholded_relu,
    scaled_tanh,
    hard_sigmoid,
    elu,
    softsign,
    softplus,
  };

  Kind kind = Kind::sigmoid;
  float alpha = 0;
  float beta = 0;
  bool operator==(const GateFunction&) const = default;
};

enum class Cell : std::uint8_t {
  plain,
  gru,               ///< Gates: update, reset, hidden. The reset gate scales the state.
  gru_reset_after,   ///< The reset gate scales the state's product with the weights.
  lstm,              ///< Gates: input, output, forget, cell.
  lstm_input_forget  ///< The forget gate is one less the input gate.
};

/// One direction of a recurrent layer with G gates of size H, in float32 or float64.
///
/// Inputs: the projected input with its biases [T,N,G*H], the state's weights [H,G*H], each
/// sample's length [N], the first state [S,N,H], and extra weights [E,H]. An LSTM has two states,
/// hidden and cell, and the others one. The extras are an LSTM's three peepholes, if it has any, or
/// the bias that the reset gate of `gru_reset_after` scales.
///
/// Outputs: the hidden state at each time [T,N,H], zero past a sample's length; the last state.
struct Recurrent {
  static constexpr std::string_view name = "Recurrent";
  Cell cell = Cell::plain;
  bool backward = false;
  std::array<GateFunction, 3> functions{};
  float clip = 0;  ///< Bounds what goes into a gate's function, unless zero.
  bool operator==(const Recurrent&) const = default;
};

}  // namespace falconet
