#include "backends/cpu/backend.h"

#include <algorithm>
#include <array>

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

// Whether the vector kernels take the step's type. Map, Raster and Picture convert or move any.
bool has_kernel_type(const Program& program, const Step& step) {
  return step.as<Map>() || step.as<Raster>() || step.as<Picture>() ||
         (!step.inputs.empty() && program.dtype(step.inputs[0]) == DType::f32);
}

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(const Kernels& kernels, std::size_t cache_bytes)
      : kernels_(kernels), cache_bytes_(cache_bytes) {}

  std::string name() const override { return "cpu"; }
  std::string isa() const override { return std::string(kernels_.isa); }
  bool wants_optimization() const override { return true; }
  bool uses_threads() const override { return true; }
  bool fuses(const Map& map) const override { return Interpreter::composes(map.expression); }

  StepLayouts layouts(const Program& program, const Step& step) const override {
    StepLayouts layouts{std::vector(step.inputs.size(), Layout::any),
                        std::vector(step.outputs.size(), Layout::dense)};
    Layout& output = layouts.outputs.front();
    if (step.as<Conv>() != nullptr) {
      layouts.inputs[0] = convolution_input_layout(program, step);
      layouts.inputs[2] = Layout::rows;
      output = Layout::channels_last;
    } else if (step.as<MatMul>() != nullptr) {
      layouts.inputs[0] = layouts.inputs[2] = output = Layout::rows;
    } else if (step.as<Normalize>() != nullptr) {
      layouts.inputs[0] = layouts.inputs[1] = layouts.inputs[2] = output = Layout::rows;
    } else if (step.as<Recurrent>() != nullptr) {
      layouts.inputs[0] = layouts.inputs[3] = layouts.inputs[4] = Layout::rows;
    } else if (step.as<Pool>() != nullptr) {
      layouts.inputs[0] = output = Layout::channels_last;
    } else if (step.as<Map>() || step.as<Reduce>() || step.as<Softmax>() || step.as<Resample>()) {
      output = Layout::any;
    }
    return layouts;
  }

  bool may_overwrite(const Program& program, const Step& step, std::size_t input) const override {
    if (step.as<Map>() != nullptr) return true;
    if (!has_kernel_type(program, step)) return false;
    if (step.as<Softmax>() || step.as<Normalize>()) return input == 0;
    return epilogue_of(step.primitive) != nullptr && product_may_overwrite(program, step, input);
  }

  bool runs_well_in_bands(const Program& program, const Step& step) const override {
    return has_kernel_type(program, step) &&
           (step.as<Pool>() || convolution_suits_bands(program, step, cache_bytes_));
  }

  std::size_t cache_bytes() const override { return cache_bytes_; }

 private:
  RoutinePtr compile_step(const Program& program, const Step& step,
                          const CompileContext& context) const override {
    const StepContext step_context{kernels_, program, step, context, cache_bytes_};
    const auto with_kernels = [&](const auto& primitive) -> RoutinePtr {
      if constexpr (requires { make_routine(primitive, step_context); }) {
        if (has_kernel_type(program, step)) return make_routine(primitive, step_context);
      }
      return nullptr;
    };
    if (RoutinePtr routine = std::visit(with_kernels, step.primitive)) return routine;

    // Plain loops are the CPU's own way to sort, index and count. For a product they are a
    // hundred times slower than a kernel, which the user should hear of.
    RoutinePtr routine = reference::make_routine(program, step, context);
    if (epilogue_of(step.primitive) != nullptr) {
      routine->fallback_reason = message("there is no {} kernel for {}", name_of(step.primitive),
                                         program.dtype(step.inputs[0]));
    }
    return routine;
  }

  Kernels kernels_;
  std::size_t cache_bytes_;
};

// Instruction sets of different processors compare by their vectors' widths, so that one cap means
// something on every machine.
int rank_of(std::string_view isa, std::string_view given_by) {
  constexpr std::array<std::string_view, 4> names = {"portable", "neon", "avx2", "avx512"};
  const auto* found = std::find(names.begin(), names.end(), isa);
  if (found == names.end()) {
    fail(ErrorCode::invalid_argument, "{} is {}, but must be portable, neon, avx2 or avx512",
         given_by, quote(isa));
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
    std::erase_if(tables, [&](const Kernels& table) { return rank_of(table.isa, {}) > highest; });
  }
  return make_backend(tables.back(), platform::level2_cache_bytes());
}

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const Kernels& table : runnable_kernels()) names.emplace_back(table.isa);
  return names;
}

}  // namespace falconet::cpu
