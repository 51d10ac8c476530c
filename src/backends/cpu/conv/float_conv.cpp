// The routine for Conv: picks the depthwise, sparse, Winograd or direct method.
#include "backends/cpu/conv/convolution.h"
#include "backends/cpu/sparse/sparse_weights.h"

namespace falconet::cpu {
namespace {

// An input with up to this many channels may be in planes. It is interleaved as it is packed.
constexpr Index few_channels = 4;

RoutinePtr choose_float_method(const Convolution& convolution, const StepContext& context) {
  if (feature::depthwise.is_built &&
      (convolution.is_depthwise() || has_narrow_groups(convolution, context))) {
    return make_depthwise(convolution, context);
  }
  if (RoutinePtr fast = make_fast_convolution(convolution, context)) return fast;
  return make_direct(convolution, context);
}

RoutinePtr make_conv(const StepContext& context) {
  RoutinePtr routine = make_convolution(context.primitive<Conv>(), choose_float_method, context);
  if (context.program.dtype(context.step.outputs[0]) == DType::f16)
    routine->kernel += ", to float16";
  return routine;
}

bool is_depthwise(const Program& program, const Step& step) {
  const Shape& weights = program.shape(step.inputs[1]);
  const Index groups = step.as<Conv>()->groups;
  return groups > 1 && weights[0] == groups && weights[1] == 1;
}

bool may_take_winograd(const Conv& conv, const Shape& weights, const Kernels& kernels) {
  const Index least_inputs = conv.groups == 1 ? few_channels : least_winograd_group(kernels);
  return !conv.exact && weights[1] >= least_inputs &&
         conv.window[0].taps * conv.window[1].taps > 1 && conv.window[0].stride == 1;
}

// Depth-first tiles would cut Winograd's tiles, and each would load or pack large weights again.
bool tiles_well(const StepQuery& query) {
  const auto& [kernels, program, step, cache_bytes] = query;
  const Conv& conv = *step.as<Conv>();
  const TensorType& weights = program.type(step.inputs[1]);
  return takes_float32(program, step) && program.constant(step.inputs[1]) &&
         weights.bytes() <= cache_bytes / 4 && !may_take_winograd(conv, weights.shape, kernels);
}

void set_conv_traits(const StepQuery& query, StepTraits& traits) {
  const bool depthwise = is_depthwise(query.program, query.step);
  const bool takes_planes =
      query.program.shape(query.step.inputs[0])[1] <= few_channels && !depthwise;
  traits.inputs[0] = takes_planes ? Layout::any : Layout::channels_last;
  traits.inputs[2] = Layout::rows;
  traits.outputs[0] = Layout::channels_last;
  traits.crosses_pixels = depthwise;
  traits.tiles_well = tiles_well(query);
}

// The depthwise and Winograd kernels compute some channels twice, so only a pointwise layer may.
bool conv_may_overwrite(const Program& program, const Step& step, std::size_t input) {
  const Shape& weights = program.shape(step.inputs[1]);
  return weights[2] * weights[3] <= 1 && !is_depthwise(program, step) &&
         is_fused_residual(program, step, input);
}

// The sparse method and Winograd's along lines have only float32, and can gain more than halves do.
bool has_faster_float_method(const StepContext& context) {
  const Conv& conv = context.primitive<Conv>();
  const auto& [vertical, horizontal] = conv.window;
  const Index group_inputs = context.program.shape(context.step.inputs[1])[1];
  if (vertical.taps * horizontal.taps == 1) {
    return feature::sparse.is_built && SparseWeights::may_suit(group_inputs, context);
  }
  return group_inputs > few_channels && !conv.transposed &&
         has_winograd_lines(vertical.taps, horizontal.taps, horizontal.stride);
}

HalfUse conv_half_use(const StepContext& context) {
  const auto& [kernels, program, step, compile, cache_bytes, half_gemm] = context;
  const Conv& conv = context.primitive<Conv>();
  const Shape& weights = program.shape(step.inputs[1]);
  const bool depthwise = is_depthwise(program, step);
  const Index outputs = depthwise ? weights[0] : weights[0] / conv.groups;
  if (conv.exact || !program.constant(step.inputs[1]) || !program.constant(step.inputs[2]) ||
      !supports_float_gemm(program, step) ||
      outputs < kernels.find(kernel::gemm<Float16>).format().lanes ||
      has_faster_float_method(context)) {
    return HalfUse::none;
  }
  const bool converts =
      !may_take_winograd(conv, weights, kernels) && suits_half_gemm(weights[1], outputs, context);
  return converts ? HalfUse::any : HalfUse::alike;
}

}  // namespace

extern constinit const RoutineTable float_conv_routines = {
    {.primitive = kinds<Conv>,
     .make = make_conv,
     .takes_types = takes_floats,
     .supports = supports_float_gemm,
     .set_traits = set_conv_traits,
     .may_overwrite = conv_may_overwrite,
     .flushes_subnormals = always,
     .half_use = conv_half_use},
};

}  // namespace falconet::cpu
