// The Builder's values, constants and logical steps.
#include "ir/builder.h"

#include <algorithm>

#include "core/fail.h"
#include "core/limits.h"

namespace falconet {
namespace {

// There is nothing to compute then, so no kernel ever meets an empty output. Every result is asked
// this, and so is held to the limit here.
bool is_empty(const TensorType& type) {
  return checked_count(type) == 0;
}

// Only now and then, since one node may add thousands of values and most add three.
ValueId add_counted(Program& program, ProgramValue&& value) {
  constexpr ValueId values_per_check = 256;
  const ValueId id = program.add_value(std::move(value));
  if (id % values_per_check == 0) check_limit(&Limits::nodes, static_cast<Index>(id), "the plan");
  return id;
}

// Smaller amounts are gathered first, so that most plans make no charge.
constexpr std::size_t least_charged_bytes = std::size_t{64} << 10U;

}  // namespace

Index checked_axis(Index axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorCode::invalid_argument, "there is no axis {} in a tensor of rank {}", axis, rank);
  }
  return axis < 0 ? axis + rank : axis;
}

Value Builder::input(const TensorType& type) {
  checked_count(type);
  program_.inputs.push_back(add_counted(program_, {type}));
  return value(program_.inputs.back());
}

std::vector<Value> Builder::emit(Primitive primitive, std::span<const Value> inputs,
                                 std::vector<TensorType> output_types) {
  if (has_unrounded(inputs)) return emit_unrounded(std::move(primitive), inputs, output_types);
  std::vector<Value> outputs;
  outputs.reserve(output_types.size());
  if (std::ranges::count_if(output_types, is_empty) == std::ssize(output_types)) {
    for (const TensorType& type : output_types) {
      outputs.push_back(constant(HostView::dense(nullptr, type)));
    }
  } else if (are_constants(inputs)) {
    for (std::size_t output = 0; output < output_types.size(); ++output) {
      outputs.push_back(derive(Primitive(primitive), inputs, output_types, output));
    }
  } else {
    for (const ValueId id : add_step(std::move(primitive), inputs, output_types).outputs) {
      outputs.push_back(value(id));
    }
  }
  return outputs;
}

Value Builder::emit(Primitive primitive, std::initializer_list<Value> inputs,
                    const TensorType& output_type) {
  return emit_one(std::move(primitive), inputs, output_type);
}

// Nearly every step has one output, and goes this way without an allocation.
Value Builder::emit_one(Primitive&& primitive, std::span<const Value> inputs,
                        const TensorType& type) {
  if (is_empty(type)) return constant(HostView::dense(nullptr, type));
  if (has_unrounded(inputs)) return emit_unrounded(std::move(primitive), inputs, {&type, 1})[0];
  if (are_constants(inputs)) return derive(std::move(primitive), inputs, {&type, 1}, 0);
  return value(add_step(std::move(primitive), inputs, {&type, 1}).outputs[0]);
}

bool Builder::has_unrounded(std::span<const Value> values) const {
  return std::ranges::any_of(values, [&](const Value& x) { return is_unrounded(x); });
}

std::vector<Value> Builder::emit_unrounded(Primitive&& primitive, std::span<const Value> inputs,
                                           std::span<const TensorType> output_types) {
  ValueList wide_inputs;
  for (const Value& x : inputs) wide_inputs.push_back(widen(x));
  std::vector wide_types(output_types.begin(), output_types.end());
  for (TensorType& type : wide_types) {
    if (is_half(type.dtype)) type.dtype = DType::f32;
  }
  std::vector outputs = emit(std::move(primitive), wide_inputs, std::move(wide_types));
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].dtype = output_types[i].dtype;
  return outputs;
}

// A step without inputs draws random numbers, and so is no constant.
bool Builder::are_constants(std::span<const Value> values) const {
  for (const Value& x : values) {
    if (!is_constant(x)) return false;
  }
  return !values.empty();
}

Value Builder::derive(Primitive&& primitive, std::span<const Value> inputs,
                      std::span<const TensorType> output_types, std::size_t output) {
  Recipe recipe{std::move(primitive), {}, {}, output};
  for (const Value& x : inputs) recipe.operands.push_back(program_.constant(x.id));
  recipe.output_types.append(output_types);
  return constant(context_.constants().derive(std::move(recipe), node_, context_));
}

const Step& Builder::add_step(Primitive&& primitive, std::span<const Value> inputs,
                              std::span<const TensorType> output_types) {
  Step& step = program_.steps.emplace_back(Step{std::move(primitive), {}, {}, {}, partition_});
  if (node_ != nullptr) step.nodes.push_back(node_);
  for (const Value& x : inputs) step.inputs.push_back(x.id);
  for (const TensorType& type : output_types) step.outputs.push_back(add_counted(program_, {type}));
  return step;
}

void Builder::charge(std::size_t bytes) {
  uncharged_bytes_ += bytes;
  if (uncharged_bytes_ < least_charged_bytes) return;
  program_.charges.push_back(std::make_shared<MemoryCharge>(std::exchange(uncharged_bytes_, 0)));
}

Value Builder::constant(ConstantPtr constant) {
  const TensorType& type = constant->type;
  return value(add_counted(program_, {type, std::move(constant)}));
}

Value Builder::constant(const StoredTensor& tensor) {
  return constant(context_.constants().stored(tensor));
}

Value Builder::constant(const HostView& elements) {
  return constant(context_.constants().literal(elements));
}

Value Builder::integers(std::span<const Index> elements) {
  return constant(HostView::dense(elements.data(), {DType::i64, {std::ssize(elements)}}));
}

Value Builder::full(DType dtype, const Shape& shape, const Operand& number) {
  if (const auto* x = std::get_if<Value>(&number.content)) return broadcast(cast(*x, dtype), shape);
  std::array<std::byte, sizeof(double)> bytes{};
  if (const auto* real = std::get_if<double>(&number.content)) {
    store_element(dtype, bytes.data(), *real);
  } else {
    store_element(dtype, bytes.data(), std::get<std::int64_t>(number.content));
  }
  return broadcast(single_element({dtype, shape.rank(), bytes}), shape);
}

// A model has a few numbers over and over, and looking each up in the pool would take far longer.
Value Builder::single_element(const Element& element) {
  constexpr std::size_t most_remembered = 32;
  for (const auto& [known, id] : elements_) {
    if (known == element) return value(id);
  }
  const TensorType type{element.dtype, Shape::filled(element.rank, 1)};
  const Value made = constant(HostView::dense(element.bytes.data(), type));
  if (elements_.size() < most_remembered) elements_.emplace_back(element, made.id);
  return made;
}

std::optional<double> Builder::uniform_value(const Value& x) const {
  return is_constant(x) ? falconet::uniform_value(*program_.constant(x.id), context_)
                        : std::nullopt;
}

ConstantData Builder::need(const Value& x) {
  if (is_constant(x)) return evaluate(*program_.constant(x.id), context_);
  const auto found = std::find(program_.inputs.begin(), program_.inputs.end(), x.id);
  if (found == program_.inputs.end()) throw ValueNotReady{};
  return {context_.read_input(static_cast<std::size_t>(found - program_.inputs.begin())), nullptr};
}

ConstantData Builder::need_single(const Value& x) {
  if (x.count() != 1) {
    fail(ErrorCode::invalid_argument, "expected a single number, not a tensor of shape {}",
         x.shape);
  }
  return need(x);
}

Value Builder::reshape(const Value& x, const Shape& shape) {
  if (shape == x.shape) return x;
  if (element_count(shape) != x.count()) {
    fail(ErrorCode::invalid_argument, "cannot reshape {} ({} values) to {} ({})", x.shape,
         x.count(), shape, element_count(shape));
  }
  return emit(Reshape{}, {x}, {x.dtype, shape});
}

Value Builder::permute(const Value& x, const Axes& order) {
  Axes checked = order;
  for (Index& axis : checked) axis = checked_axis(axis, x.rank());
  const Axes identity = all_axes(x.rank());
  if (checked == identity) return x;
  if (!std::is_permutation(checked.begin(), checked.end(), identity.begin(), identity.end())) {
    fail(ErrorCode::invalid_argument, "{} is not an order of the axes of {}", order, x.shape);
  }
  return emit(Permute{checked}, {x}, {x.dtype, permuted(x.shape, checked)});
}

std::optional<Value> Builder::before_permute(const Value& x, const Axes& order) const {
  // Lowering numbers the results in the order of their steps.
  const auto step = std::ranges::partition_point(
      program_.steps, [&](const Step& each) { return each.outputs[0] < x.id; });
  if (step == program_.steps.end() || step->outputs[0] != x.id ||
      step->primitive != Primitive(Permute{order})) {
    return std::nullopt;
  }
  return Value{step->inputs[0], x.dtype, program_.shape(step->inputs[0])};
}

Value Builder::slice(const Value& x, Index axis, Index start, Index count, Index step) {
  axis = checked_axis(axis, x.rank());
  const Index extent = x.shape[axis];
  if (count <= 1) step = 1;
  if (start == 0 && count == extent && step == 1) return x;
  Index reach = 0;
  const bool inside = start >= 0 && start < extent && count > 0 &&
                      !__builtin_mul_overflow(count - 1, step, &reach) && reach >= -start &&
                      reach < extent - start;
  if (count != 0 && !inside) {
    fail(ErrorCode::invalid_argument, "{} indices from {} in steps of {} leave axis {} of {}",
         count, start, step, axis, x.shape);
  }
  return emit(Slice{with(AxisList::filled(x.rank(), 0), axis, start),
                    with(AxisList::filled(x.rank(), 1), axis, step)},
              {x}, {x.dtype, with(x.shape, axis, count)});
}

Value Builder::broadcast(const Value& x, const Shape& shape) {
  if (x.shape == shape) return x;
  if (broadcast_shapes(x.shape, shape) != shape) {
    fail(ErrorCode::invalid_argument, "cannot broadcast {} to {}", x.shape, shape);
  }
  Shape aligned = x.shape;
  while (aligned.rank() < shape.rank()) aligned.insert(0, 1);
  const Value source = reshape(x, aligned);
  return aligned == shape ? source : emit(Broadcast{}, {source}, {x.dtype, shape});
}

Value Builder::concat(std::span<const Value> parts, Index axis) {
  if (parts.empty()) fail(ErrorCode::invalid_argument, "there is nothing to concatenate");
  const Value& first = parts.front();
  axis = checked_axis(axis, first.rank());
  TensorType type{first.dtype, with(first.shape, axis, 0)};
  ValueList filled;
  for (const Value& part : parts) {
    if (part.dtype != first.dtype || part.rank() != first.rank() ||
        without(part.shape, axis) != without(first.shape, axis)) {
      fail(ErrorCode::invalid_argument, "cannot join {} {} and {} {} along axis {}", first.dtype,
           first.shape, part.dtype, part.shape, axis);
    }
    type.shape[axis] += part.shape[axis];
    if (type.count() > 0 && part.shape[axis] > 0) filled.push_back(part);
  }
  if (filled.size() == 1) return filled.front();
  return emit_one(Concat{axis}, filled, type);
}

}  // namespace falconet
