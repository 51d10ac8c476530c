#include "backends/cpu/backend.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/integers/packed_blocks.h"
#include "backends/cpu/interpreter.h"
#include "backends/cpu/kernels/tables.h"
#include "backends/cpu/routines.h"
#include "backends/host/host_backend.h"
#include "backends/reference/backend.h"
#include "core/fail.h"
#include "core/platform/process.h"
#include "core/platform/processor.h"

namespace falconet::cpu {
namespace {

bool is_elementwise(const Step& step) {
  return step.as<Map>() || step.as<Quantize>() || step.as<Lookup>() || step.as<CombineBytes>();
}

// Whether the kernels take the step's type. Map, Raster and Picture convert or move any.
bool has_kernel_type(const Program& program, const Step& step) {
  if (is_elementwise(step) || step.as<Raster>() || step.as<Picture>() ||
      step.as<IntegerAverage>() || step.as<IntegerResample>() ||
      integer_epilogue_of(step.primitive) != nullptr) {
    return true;
  }
  if (step.inputs.empty()) return false;
  const DType dtype = program.dtype(step.inputs[0]);
  return dtype == DType::f32 || (dtype == DType::u8 && only_selects(step.primitive));
}

// Trained weights decay to subnormals, and attention's probabilities underflow to them. The steps
// that multiply by either would crawl, for the sake of terms that vanish in their sums.
bool flushes_subnormals(const Step& step) {
  if (const auto* normalize = step.as<Normalize>()) return std::isnormal(normalize->epsilon);
  return epilogue_of(step.primitive) != nullptr || step.as<Recurrent>() || step.as<Softmax>();
}

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(const Kernels& kernels, std::size_t cache_bytes, Precision precision = Precision::fp32)
      : kernels_(kernels), cache_bytes_(cache_bytes), precision_(precision) {}

  std::string name() const override { return "cpu"; }
  std::string isa() const override { return std::string(kernels_.isa); }
  void describe(SessionReport& report) const override {
    report.precision = half_gemm() != nullptr ? precision_ : Precision::fp32;
  }
  std::shared_ptr<const Backend> for_session(const SessionNeeds& needs) const override {
    if (needs.precision == precision_ && !needs.in_order_cores) return shared_from_this();
    return std::make_shared<CpuBackend>(
        needs.in_order_cores ? for_in_order_cores(kernels_) : kernels_, cache_bytes_,
        needs.precision);
  }
  std::shared_ptr<const Backend> host() const override { return for_session({}); }

  BackendTraits traits() const override { return {.cache_bytes = cache_bytes_}; }

  // Plain loops are the CPU's own way to sort, index and count. For a GEMM they are a hundred times
  // slower than a kernel, so there they are a fallback.
  bool supports(const Program& program, const Step& step) const override {
    if (step.is<IntegerConv, IntegerMatMul>()) {
      return program.constant(step.inputs[integer_input::weights]) &&
             program.constant(step.inputs[integer_input::weight_zero_points]);
    }
    const Expression* epilogue = epilogue_of(step.primitive);
    if (epilogue == nullptr) return true;
    return has_kernel_type(program, step) && Interpreter::composes(*epilogue) &&
           (!step.is<BlockMatMul>() || PackedBlocks::can_hold(program, step));
  }

  StepTraits traits(const Program& program, const Step& step) const override {
    StepTraits layouts{Layouts(step.inputs.size(), Layout::any),
                       Layouts(step.outputs.size(), Layout::dense)};
    layouts.fuses = step.is<Map>() && Interpreter::composes(step.as<Map>()->expression);
    layouts.tiles_well =
        step.is<Conv, Pool>() && program.dtype(step.inputs[0]) == DType::f32 &&
        (step.is<Pool>() || convolution_suits_bands(program, step, kernels_, cache_bytes_));
    Layout& output = layouts.outputs.front();
    if (step.as<Conv>() != nullptr) {
      layouts.inputs[0] = convolution_input_layout(program, step);
      layouts.inputs[2] = Layout::rows;
      output = Layout::channels_last;
      layouts.crosses_pixels = convolution_is_depthwise(program, step);
    } else if (step.is<MatMul, BlockMatMul>()) {
      layouts.inputs[0] = layouts.inputs[2] = output = Layout::rows;
    } else if (integer_epilogue_of(step.primitive) != nullptr) {
      output = step.as<IntegerConv>() != nullptr ? Layout::channels_last : Layout::rows;
      layouts.inputs[integer_input::x] = output;
      if (step.inputs.size() > integer_input::residual) layouts.inputs.back() = output;
    } else if (step.as<Normalize>() != nullptr) {
      layouts.inputs[0] = layouts.inputs[1] = layouts.inputs[2] = output = Layout::rows;
    } else if (step.as<Recurrent>() != nullptr) {
      layouts.inputs[0] = layouts.inputs[3] = layouts.inputs[4] = Layout::rows;
    } else if (step.as<Pool>() || step.as<IntegerAverage>()) {
      layouts.inputs[0] = output = Layout::channels_last;
    } else if (is_elementwise(step) || step.as<Reduce>() || step.as<Softmax>() ||
               step.as<Resample>() || step.as<IntegerResample>()) {
      output = Layout::any;
    }
    return layouts;
  }

  bool may_overwrite(const Program& program, const Step& step, std::size_t input) const override {
    if (is_elementwise(step)) return true;
    if (integer_epilogue_of(step.primitive) != nullptr) return input == integer_input::residual;
    if (!has_kernel_type(program, step)) return false;
    if (step.as<Softmax>() || step.as<Normalize>()) return input == 0;
    return epilogue_of(step.primitive) != nullptr && product_may_overwrite(program, step, input);
  }

 private:
  const GemmKernel* half_gemm() const {
    if (precision_ == Precision::fp32) return nullptr;
    return precision_ == Precision::bf16 ? kernels_.bf16 : kernels_.fp16;
  }

  RoutinePtr compile_step(const Program& program, const Step& step,
                          const CompileContext& context) const override {
    const StepContext step_context{kernels_, program, step, context, cache_bytes_, half_gemm()};
    const auto with_kernels = [&](const auto& primitive) -> RoutinePtr {
      if constexpr (requires { make_routine(primitive, step_context); }) {
        if (has_kernel_type(program, step)) return make_routine(primitive, step_context);
      }
      return nullptr;
    };
    if (RoutinePtr routine = std::visit(with_kernels, step.primitive)) {
      if (flushes_subnormals(step)) routine->subnormals = platform::Subnormals::flush;
      return routine;
    }

    RoutinePtr routine = reference::make_routine(program, step, context);
    if (!supports(program, step)) {
      routine->fallback_reason = message("there is no {} kernel for {}", name_of(step.primitive),
                                         program.dtype(step.inputs[0]));
    }
    return routine;
  }

  Kernels kernels_;
  std::size_t cache_bytes_;
  Precision precision_;
};

// Instruction sets of different processors compare by their vectors' widths, so that one cap means
// something on every machine.
int rank_of(std::string_view isa, std::string_view given_by) {
  constexpr std::array<std::string_view, 8> names = {
      "portable", "neon", "neon_dot", "neon_i8mm", "avx2", "avx2_vnni", "avx512", "avx512_vnni"};
  const auto* found = std::find(names.begin(), names.end(), isa);
  if (found == names.end()) {
    fail(ErrorCode::invalid_argument, "{} is {}, but must be one of {}", given_by, quote(isa),
         fmt::to_string(fmt::join(names, ", ")));
  }
  return static_cast<int>(found - names.begin());
}

}  // namespace

std::shared_ptr<const HostBackend> make_backend(const Kernels& kernels, std::size_t cache_bytes) {
  return std::make_shared<CpuBackend>(kernels, cache_bytes);
}

std::shared_ptr<const HostBackend> make_backend(const std::string& max_isa) {
  constexpr const char* variable = "FALCONET_MAX_ISA";
  const std::string cap = max_isa.empty() ? platform::environment(variable) : max_isa;
  std::vector<Kernels> tables = runnable_kernels();
  if (!cap.empty()) {
    const int highest = rank_of(cap, max_isa.empty() ? variable : "max_isa");
    while (tables.size() > 1 && rank_of(tables.back().isa, {}) > highest) tables.pop_back();
  }
  return make_backend(tables.back(), platform::level2_cache_bytes());
}

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const Kernels& table : runnable_kernels()) names.emplace_back(table.isa);
  return names;
}

}  // namespace falconet::cpu
