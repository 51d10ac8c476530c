#include "passes/quantization/quantizer.h"

#include <algorithm>
#include <numeric>

namespace falconet {
namespace {

// How far back from a quantization its source is looked for.
constexpr int most_steps_back = 24;

// Each concatenation multiplies the ways back, so the values tried on all of them are counted too.
constexpr int most_values_tried = 1024;

// The largest window whose sum of bytes fits int32.
constexpr Index most_averaged = Index{1} << 23U;

}  // namespace

Value Quantizer::quantize(const Value& x, const Encoding& encoding, bool exclusive) {
  values_tried_ = 0;
  const std::optional bytes = from_integers(x, {encoding, exclusive, 0});
  return bytes ? *bytes : from_floats(x, encoding);
}

Value Quantizer::from_floats(const Value& x, const Encoding& encoding) {
  const auto& [zero_point, lowest, highest] = encoding.rounding;
  return b_.emit(Quantize{lowest, highest},
                 {x, b_.full(DType::f32, {}, encoding.scale), b_.full(DType::f32, {}, zero_point)},
                 {DType::u8, x.shape});
}

std::optional<Value> Quantizer::from_input(ValueId input, Request request) {
  request.exclusive &= rewriter_.has_one_reader(input);
  if (++request.depth > most_steps_back || values_tried_ == most_values_tried) return std::nullopt;
  ++values_tried_;
  return from_integers(b_.value(input), request);
}

std::optional<Value> Quantizer::from_integers(const Value& x, const Request& request) {
  if (x.dtype != DType::f32) return std::nullopt;
  if (const std::optional function = tabulate(x.id)) return from_table(*function, request.encoding);
  if (rewriter_.producer(x.id) == nullptr) return std::nullopt;
  const Step step = *rewriter_.producer(x.id);
  if (step.as<Map>() != nullptr) return from_map(step, request);
  if (step.as<Concat>() != nullptr) return from_concat(step, request);
  if (integer_epilogue_of(step.primitive) != nullptr) {
    return request.exclusive ? std::optional(from_gemm(step, request.encoding)) : std::nullopt;
  }
  if (!only_selects(step.primitive)) {
    return step.as<Resample>() != nullptr ? from_resample(step, request.encoding)
                                          : from_average(step, request.encoding);
  }

  // A window that is all padding gives the byte zero, which a clamp might have raised.
  if (step.as<Pool>() && request.encoding.rounding.lowest > 0) {
    const auto reaches = [](const WindowAxis& axis) {
      return axis.dilation == 1 && std::max(axis.pad_before, axis.pad_after) < axis.taps;
    };
    const Window& window = step.as<Pool>()->window;
    if (!std::all_of(window.begin(), window.end(), reaches)) return std::nullopt;
  }
  const std::optional bytes = from_input(step.inputs[0], request);
  if (!bytes) return std::nullopt;
  Step moved = step;
  moved.inputs[0] = bytes->id;
  return rewriter_.emit_again(std::move(moved), DType::u8);
}

Value Quantizer::from_table(const Tabulated& function, const Encoding& encoding) {
  Lookup lookup;
  bool changes = false;
  for (const float real : b_.need(function.table).view.to_vector<float>()) {
    changes |= encoding(real) != lookup.table.size();
    lookup.table.push_back(encoding(real));
  }
  return changes ? b_.emit(std::move(lookup), {function.bytes}, function.bytes.type())
                 : function.bytes;
}

std::optional<Value> Quantizer::from_map(const Step& step, Request request) {
  const std::optional operation = Operation::of(&step);
  if (!operation || !operation->arguments[0].value) return std::nullopt;
  const auto& [first, second, third] = operation->arguments;
  Encoding& encoding = request.encoding;
  const Op op = operation->op;
  if (op == Op::clamp && !second.value && !third.value && second.number <= third.number) {
    encoding.rounding = {encoding.rounding.zero_point, encoding(static_cast<float>(second.number)),
                         encoding(static_cast<float>(third.number))};
    return from_input(*first.value, request);
  }
  if ((op != Op::add && op != Op::subtract && op != Op::multiply) || !second.value) {
    return std::nullopt;
  }
  const std::optional a = fixed(*first.value);
  const std::optional b = a ? fixed(*second.value) : std::nullopt;
  if (!b) return std::nullopt;
  CombineBytes combine{op == Op::multiply ? op : Op::add,
                       {a->zero_point, b->zero_point},
                       {a->scale / encoding.scale, b->scale},
                       encoding.rounding};
  if (op != Op::multiply) combine.scales[1] /= op == Op::add ? encoding.scale : -encoding.scale;
  return rewriter_.emit_again({combine, {a->bytes.id, b->bytes.id}, step.outputs, step.nodes},
                              DType::u8);
}

std::optional<Value> Quantizer::from_concat(const Step& step, const Request& request) {
  std::vector<std::optional<Value>> parts;
  parts.reserve(step.inputs.size());
  for (const ValueId input : step.inputs) parts.push_back(from_input(input, request));
  if (std::none_of(parts.begin(), parts.end(), [](const auto& part) { return part.has_value(); })) {
    return std::nullopt;
  }
  Step joined = step;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    joined.inputs[i] =
        (parts[i] ? *parts[i] : from_floats(b_.value(step.inputs[i]), request.encoding)).id;
  }
  return rewriter_.emit_again(std::move(joined), DType::u8);
}

std::optional<Value> Quantizer::from_average(const Step& step, const Encoding& encoding) {
  if (step.inputs.empty()) return std::nullopt;
  const Shape shape = b_.value(step.inputs[0]).shape;
  IntegerAverage average{.rounding = encoding.rounding};
  if (const auto* pool = step.as<Pool>()) {
    average.window = pool->window;
    average.counts_padding = pool->op == PoolOp::padded_average;
  } else if (step.primitive == Primitive(Reduce{ReduceOp::mean, {2, 3}}) && shape.rank() == 4) {
    average.window = {WindowAxis{.taps = shape[2]}, WindowAxis{.taps = shape[3]}};
  } else {
    return std::nullopt;
  }
  const Index taps = average.window[0].taps * average.window[1].taps;
  const std::optional x = taps > 0 && taps <= most_averaged ? fixed(step.inputs[0]) : std::nullopt;
  if (!x) return std::nullopt;
  average.zero_point = x->zero_point;
  average.scale = x->scale / encoding.scale;
  return rewriter_.emit_again({average, {x->bytes.id}, step.outputs, step.nodes}, DType::u8);
}

std::optional<Value> Quantizer::from_resample(const Step& step, const Encoding& encoding) {
  const std::optional x = fixed(step.inputs[0]);
  if (!x) return std::nullopt;
  IntegerResample resample{step.as<Resample>()->axes, x->zero_point, encoding.rounding};
  for (ResampleAxis& axis : resample.axes) axis.weights.resize(axis.indices.size(), 1);
  for (float& weight : resample.axes.front().weights) weight *= x->scale / encoding.scale;
  return rewriter_.emit_again({std::move(resample), {x->bytes.id}, step.outputs, step.nodes},
                              DType::u8);
}

Value Quantizer::from_gemm(Step step, const Encoding& encoding) {
  for (const std::size_t number : {integer_input::scale, integer_input::bias}) {
    step.inputs[number] = b_.divide(b_.value(step.inputs[number]), encoding.scale).id;
  }
  integer_epilogue_of(step.primitive)->rounding = encoding.rounding;
  return rewriter_.emit_again(std::move(step), DType::u8);
}

std::optional<Quantizer::Fixed> Quantizer::fixed(ValueId value) {
  const std::optional x = dequantizations_.activations(b_.value(value));
  if (!x || !b_.is_constant(x->zero_point) || !b_.is_constant(x->scale)) return std::nullopt;
  return Fixed{x->bytes, static_cast<int>(b_.need_integer(x->zero_point)),
               static_cast<float>(b_.need_real(x->scale))};
}

std::optional<Quantizer::Tabulated> Quantizer::tabulate(ValueId value, int depth) {
  if (const auto known = tables_.find(value); known != tables_.end()) return known->second;
  if (depth > most_steps_back) return std::nullopt;
  std::optional<Tabulated> function;
  if (const std::optional x = b_.value(value).dtype == DType::f32 ? fixed(value) : std::nullopt) {
    std::vector<float> reals(byte_values);
    for (int byte = 0; byte < byte_values; ++byte) {
      reals[byte] = static_cast<float>(byte - x->zero_point) * x->scale;
    }
    function = {x->bytes, b_.constant(reals, {byte_values})};
  } else if (const Step* map = rewriter_.producer_if<Map>(value)) {
    function = tabulate_map(Step(*map), depth + 1);
  }
  return tables_[value] = function;
}

std::optional<Quantizer::Tabulated> Quantizer::tabulate_map(const Step& step, int depth) {
  std::vector<Tabulated> arguments;
  for (const ValueId input : step.inputs) {
    const std::optional argument = tabulate(input, depth);
    if (!argument) return std::nullopt;
    arguments.push_back(*argument);
  }
  if (arguments.empty() || !share_bytes(arguments)) return std::nullopt;
  std::vector<Value> tables;
  tables.reserve(arguments.size());
  for (const Tabulated& argument : arguments) tables.push_back(argument.table);
  const TensorType type{b_.value(step.outputs[0]).dtype, {byte_values}};
  return Tabulated{arguments[0].bytes, b_.emit(step.primitive, tables, {type}).front()};
}

// Takes the functions back through earlier tables until all are of the same bytes. That joins the
// branches of an activation that is quantized inside, such as x * quantized(sigmoid(x)).
bool Quantizer::share_bytes(std::span<Tabulated> functions) {
  while (true) {
    const auto [earliest, latest] = std::minmax_element(
        functions.begin(), functions.end(),
        [](const Tabulated& a, const Tabulated& b) { return a.bytes.id < b.bytes.id; });
    if (earliest->bytes.id == latest->bytes.id) return true;
    const Step* step = rewriter_.producer_if<Lookup>(latest->bytes.id);
    if (step == nullptr || b_.value(step->inputs[0]).dtype != DType::u8) return false;
    const std::vector<std::uint8_t>& entries = step->as<Lookup>()->table;
    const std::vector<Index> indices(entries.begin(), entries.end());
    latest->bytes = b_.value(step->inputs[0]);
    latest->table = b_.emit(Gather{}, {latest->table, b_.integers(indices)}, latest->table.type());
  }
}

}  // namespace falconet
