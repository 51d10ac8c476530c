#include "backends/gpu/backend.h"

#include <bit>

#include "backends/cpu/backend.h"
#include "backends/gpu/executable.h"
#include "backends/gpu/kernels/expression.h"
#include "backends/gpu/kernels/kernels.h"

namespace falconet::gpu {
namespace {

// The kernels take any strides. These are the ones that let them load vectors.
StepTraits vector_layouts(const Program& program, const Step& step) {
  StepTraits layouts{Layouts(step.inputs.size(), Layout::any),
                     Layouts(step.outputs.size(), Layout::any)};
  if (step.is<Conv, IntegerConv, Pool, IntegerAverage>()) {
    const bool fills_a_slice = program.shape(step.inputs[0])[1] > 4;
    layouts.inputs[0] = fills_a_slice ? Layout::channels_last : Layout::any;
    layouts.outputs[0] = Layout::channels_last;
  } else if (step.is<MatMul, IntegerMatMul, BlockMatMul, Normalize>()) {
    layouts.inputs[0] = layouts.outputs[0] = Layout::rows;
  } else if (step.is<Attention>()) {
    std::fill_n(layouts.inputs.begin(), 3, Layout::rows);
    layouts.outputs[0] = Layout::rows;
  }
  return layouts;
}

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(Setup setup) : setup_(std::move(setup)) {}

  std::string name() const override { return setup_.name; }
  const DeviceAllocator* allocator() const override { return setup_.driver.get(); }
  std::shared_ptr<const Backend> host() const override { return setup_.host; }

  void describe(SessionReport& report) const override {
    report.gpu = GpuReport{setup_.traits.hardware, {}, setup_.library->report()};
    report.precision = setup_.stores_halves() ? Precision::fp16 : Precision::fp32;
  }

  std::shared_ptr<const Backend> for_session(const SessionNeeds& needs) const override {
    Setup setup = setup_;
    setup.needs = needs;
    if (!needs.batch_is_fixed) setup.tuned_batches = std::make_shared<std::atomic<std::uint64_t>>();
    return std::make_shared<GpuBackend>(std::move(setup));
  }

  // A copy is a dispatch, which costs more than a few scattered stores. The threads are for
  // transfers and fallbacks.
  BackendTraits traits() const override {
    return {.uses_threads = true,
            .scatters_outputs = true,
            .step_overhead = setup_.traits.dispatch_overhead()};
  }

  bool supports(const Program& program, const Step& step) const override {
    return !why_unsupported(program, step, setup_.traits);
  }

  StepTraits traits(const Program& program, const Step& step) const override {
    StepTraits traits = supports(program, step) ? vector_layouts(program, step)
                                                : setup_.host->traits(program, step);
    // A division of integers stays a step of its own, so that an error can name its node.
    const auto* map = step.as<Map>();
    traits.fuses = map != nullptr && can_evaluate(map->expression, setup_.traits) &&
                   !divides_integers(map->expression.back());
    return traits;
  }

  // Kernels promise their compilers that no element is reached through two bindings.
  bool may_overwrite(const Program& /*program*/, const Step& /*step*/,
                     std::size_t /*input*/) const override {
    return false;
  }

  std::unique_ptr<Executable> compile(const Program& program,
                                      const CompileContext& context) const override {
    return make_executable(setup_, program, context);
  }

 private:
  Setup setup_;
};

}  // namespace

std::shared_ptr<const Backend> make_backend(std::string name, DriverPtr driver, Traits traits,
                                            const DeviceOptions& options) {
  // Kernels halve their groups into reduction groups and tiles, and must have no thread left over.
  traits.group_threads =
      static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(traits.group_threads)));
  auto library = std::make_shared<KernelLibrary>(driver, options.cache_directory);
  return std::make_shared<GpuBackend>(Setup{std::move(name), std::move(driver), std::move(traits),
                                            std::move(library), cpu::make_backend(options.max_isa),
                                            options.tuning_budget});
}

}  // namespace falconet::gpu
