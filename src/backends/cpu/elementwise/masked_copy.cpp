#include "backends/cpu/elementwise/masked_copy.h"

#include "backends/cpu/block_loop.h"
#include "backends/cpu/kernels/copy/kernels.h"

namespace falconet::cpu {
namespace {

// The operands, in the order in which they are kept.
enum MaskedRole : std::uint8_t { target, mask, if_set, if_clear, role_count };

using MaskedStrides = std::array<Strides, role_count>;

// Whether the last two axes are pixels and their channels, which the kernel can take.
bool lies_as_pixels(const Shape& extents, const MaskedStrides& strides, Index size) {
  const int last = extents.rank() - 1;
  const Index channels = extents[last];
  const auto steps = [&](MaskedRole role, Index by_pixel, Index by_channel) {
    return strides[role][last - 1] == by_pixel &&
           (channels == 1 || strides[role][last] == by_channel);
  };
  const auto is_source = [&](MaskedRole role) {
    return steps(role, channels, 1) || steps(role, 0, 1);
  };
  return channels * size <= max_masked_pixel && steps(target, channels, 1) &&
         (steps(mask, channels, 1) || steps(mask, 1, 0)) && is_source(if_set) &&
         is_source(if_clear);
}

// The kernel makes one pattern of a repeated pixel for all its rows.
bool is_broadcast_by_row(const Strides& strides) {
  const int last = strides.rank() - 1;
  return strides[last - 1] == 0 && strides[last - 2] != 0;
}

class MaskedCopyRoutine final : public Routine {
 public:
  /// The last three of `extents` are rows, pixels and channels.
  MaskedCopyRoutine(std::array<HostOperand, role_count> operands, const Shape& extents,
                    const MaskedStrides& strides, const StepContext& context)
      : kernel_(context.kernels.find(kernel::masked_copy)),
        operands_(std::move(operands)),
        strides_(strides),
        size_(static_cast<Index>(size_of(operands_[target].dtype))),
        pixel_bytes_(extents.back() * size_),
        loop_(without(extents, extents.rank() - 1), Cut::either,
              0.1 * static_cast<double>(pixel_bytes_), context.threads()) {
    kernel = "masked";
  }

  void run(const RunContext& context) const override {
    loop_.run(context, [&](const BlockLoop::Place& place, int /*thread*/) {
      const int rows = place.outer.rank();
      const auto matrix = [&](MaskedRole role) {
        const Index size = role == mask ? 1 : size_;
        return Matrix<std::byte>{
            operands_[role].data(context) + place.offset(strides_[role]) * size,
            strides_[role][rows] * size};
      };
      const auto source = [&](MaskedRole role) {
        const auto [data, stride] = matrix(role);
        return MaskedCopyJob::Source{{data, stride}, strides_[role][rows + 1] == 0};
      };
      kernel_({source(mask).pixels, source(if_set), source(if_clear), matrix(target), place.block,
               pixel_bytes_, pixel_bytes_ / strides_[mask][rows + 1]});
    });
  }

 private:
  KernelFor<kernel::masked_copy> kernel_;
  std::array<HostOperand, role_count> operands_;
  MaskedStrides strides_;
  Index size_;
  Index pixel_bytes_;
  BlockLoop loop_;
};

}  // namespace

RoutinePtr make_masked_copy(const Map& map, const StepContext& context) {
  const Instruction& choice = map.expression.back();
  const auto is_operand = [&](std::size_t place) {
    return map.expression[place].op == Op::operand;
  };
  if (choice.op != Op::select || !std::ranges::all_of(choice.arguments, is_operand)) return nullptr;

  std::array<HostOperand, role_count> operands = {context.output()};
  for (std::size_t i = 0; i < choice.arguments.size(); ++i) {
    const std::size_t input = map.expression[choice.arguments.at(i)].arguments[0];
    operands.at(mask + i) = context.operand_like(context.step.inputs[input], Layout::any);
  }
  MaskedStrides strides;
  std::ranges::transform(operands, strides.begin(), &HostOperand::strides);
  Shape extents = merge_axes(operands[target].shape, strides, 3);
  const auto size = static_cast<Index>(size_of(choice.dtype));
  if (!lies_as_pixels(extents, strides, size) && extents.rank() < max_rank) {
    extents.push_back(1);
    for (Strides& operand : strides) operand.push_back(0);
  }
  constexpr Index least_pixels = 32;  // Shorter rows would go byte by byte.
  if (!lies_as_pixels(extents, strides, size) || extents[extents.rank() - 2] < least_pixels ||
      is_broadcast_by_row(strides[if_set]) || is_broadcast_by_row(strides[if_clear])) {
    return nullptr;
  }
  return std::make_unique<MaskedCopyRoutine>(std::move(operands), extents, strides, context);
}

}  // namespace falconet::cpu
