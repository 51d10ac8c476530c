// The parts of TFLite's schema that Falconet reads: the fields of its tables, and its operators.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tflite/table.h"

namespace falconet::tflite {

inline constexpr std::uint32_t schema_version = 3;

/// In a list of an operator's inputs, one that is left out.
inline constexpr std::int32_t no_tensor = -1;

using Integers = std::vector<std::int32_t>;
using Text = std::string_view;
using Blob = std::span<const std::byte>;

struct ModelTable {
  static constexpr Field<std::uint32_t> version{0};
  static constexpr Field<Tables> operator_codes{1};
  static constexpr Field<Tables> subgraphs{2};
  static constexpr Field<Text> description{3};
  static constexpr Field<Tables> buffers{4};
  static constexpr Field<Tables> signatures{7};
};

struct SignatureTable {
  static constexpr Field<Tables> inputs{0};
  static constexpr Field<Tables> outputs{1};
  static constexpr Field<Text> key{2};
  static constexpr Field<std::uint32_t> subgraph{4};
};

/// An input or an output of a signature.
struct TensorMapTable {
  static constexpr Field<Text> name{0};
  static constexpr Field<std::uint32_t> tensor{1};
};

struct SubgraphTable {
  static constexpr Field<Tables> tensors{0};
  static constexpr Field<Integers> inputs{1};
  static constexpr Field<Integers> outputs{2};
  static constexpr Field<Tables> operators{3};
  static constexpr Field<Text> name{4};
};

struct TensorTable {
  static constexpr Field<Integers> shape{0};
  static constexpr Field<std::uint8_t> type{1};
  static constexpr Field<std::uint32_t> buffer{2};
  static constexpr Field<Text> name{3};
  static constexpr Field<Table> quantization{4};
  static constexpr Field<std::uint8_t> is_variable{5};
  static constexpr Field<Table> sparsity{6};
  static constexpr Field<Integers> shape_signature{7};  ///< With -1 for each open size.
  static constexpr Field<std::uint32_t> external_buffer{10};
};

struct BufferTable {
  static constexpr Field<Blob> data{0};
  /// In a file of over 2 GB, the data follows the FlatBuffer. An offset under 2 stands for none.
  static constexpr Field<std::uint64_t> offset{1};
  static constexpr Field<std::uint64_t> size{2};
};

struct QuantizationTable {
  static constexpr Field<std::vector<float>> scales{2};
  static constexpr Field<std::vector<std::int64_t>> zero_points{3};
  static constexpr Field<std::uint8_t> details_type{4};  ///< Set for blocks, or several axes.
  static constexpr Field<std::int32_t> axis{6};
};

struct SparsityTable {
  static constexpr Field<Integers> traversal_order{0};
  static constexpr Field<Integers> block_map{1};
  static constexpr Field<Tables> levels{2};
};

/// One level of a sparse tensor's tree. The types say how wide the numbers of each list are.
struct LevelTable {
  static constexpr Field<std::uint8_t> is_compressed{0};
  static constexpr Field<std::int32_t> dense_size{1};
  static constexpr Field<std::uint8_t> segments_type{2};
  static constexpr Field<Table> segments{3};
  static constexpr Field<std::uint8_t> indices_type{4};
  static constexpr Field<Table> indices{5};
};

struct OperatorCodeTable {
  static constexpr Field<std::int8_t> short_code{0};  ///< The only one in older files.
  static constexpr Field<Text> custom_name{1};
  static constexpr Field<std::int32_t> code{3};
};

struct OperatorTable {
  static constexpr Field<std::uint32_t> code{0};
  static constexpr Field<Integers> inputs{1};
  static constexpr Field<Integers> outputs{2};
  static constexpr Field<std::uint8_t> options_type{3};
  static constexpr Field<Table> options{4};
  static constexpr Field<Blob> custom_options{5};
  static constexpr Field<Table> more_options{12};
};

struct CompositeTable {
  static constexpr Field<std::int32_t> subgraph{1};
};

/// A field of an operator's options, which becomes an attribute of its node.
struct Option {
  enum class Type : std::uint8_t { byte, integer, real, integers, hint };

  std::string_view name;
  Type type = Type::integer;
  std::int8_t otherwise = 0;
};

/// A table of options: its number in the schema's union, and its fields in order.
struct Options {
  std::uint8_t type = 0;
  std::span<const Option> fields{};
};

/// How the reader connects an operator to its tensors.
enum class Role : std::uint8_t {
  plain,         ///< It reads and gives real numbers, wherever tensors are quantized.
  typed,         ///< The same, and the attribute `dtype` gives its last output's type.
  cast,          ///< Like `typed`, but on the integers of quantized tensors.
  quantize,      ///< Its attributes give its output's quantization.
  gemm,          ///< With floats and quantized weights, it has the attribute `dynamic_range`.
  table,         ///< It reads the integers of its first input, whose quantization it is given.
  lookup,        ///< The same for its second input.
  keeps_scale,   ///< It passes integers on as they are, even to an output with another scale.
  moves,         ///< The same, and its first input may be complex.
  recurrent,     ///< It has two more outputs, for the next values of its variables.
  to_complex,    ///< It has two outputs for one: the real and the imaginary part.
  from_complex,  ///< It has two such inputs for one.
  branch,
  loop,
  composite,  ///< A subgraph says what it does.
  custom,
};

struct Builtin {
  std::string_view name;
  Options options{};
  Role role = Role::plain;
};

/// By their codes.
std::span<const Builtin> builtins();

}  // namespace falconet::tflite
