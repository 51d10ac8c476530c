#include "backends/gpu/kernels/faults.h"

#include <limits>

#include "backends/gpu/kernels/access.h"
#include "backends/step_info.h"

namespace falconet::gpu {
namespace {

// Stands for a value that does not fit a Fault. Two words would not do: threads race to write them.
constexpr std::int32_t too_wide_to_record = std::numeric_limits<std::int32_t>::max();

}  // namespace

// Later steps compute with what a failed one left unwritten, so they leave its record alone.
void report_fault_if(Writer& writer, std::string_view condition, std::string_view value,
                     std::string_view extent, const StepContext& context) {
  const Access fault(writer, context.storage.faults(), Lanes::one, Access::Role::write);
  const std::string step = writer.size(static_cast<Index>(context.number()) + 1);
  writer.block(message("if ({})", condition), [&] {
    writer.line("if ({} != 0) return;", fault.read({"0"}));
    fault.write({"0"}, step);
    fault.write({"1"},
                message("CAST(int, {0}) == {0} ? CAST(int, {0}) : {1}", value, too_wide_to_record));
    fault.write({"2"}, extent);
    writer.line("return;");
  });
}

std::optional<std::size_t> divisor_to_check(const Expression& expression) {
  if (expression.empty() || !divides_integers(expression.back())) return std::nullopt;
  const Instruction& divisor = expression[expression.back().arguments[1]];
  return divisor.op == Op::operand ? std::optional(divisor.arguments[0]) : std::nullopt;
}

void throw_if_set(const Fault& fault, const Program& program) {
  const auto [number, value, extent] = fault;
  if (number == 0) return;
  const Step& step = program.steps.at(static_cast<std::size_t>(number - 1));
  if (step.as<Map>() != nullptr) {
    fail_at_step(program, step,
                 Error(ErrorCode::invalid_argument, "an integer is divided by zero"));
  }
  const std::string shown = value == too_wide_to_record ? "" : message(" {}", value);
  fail_at_step(program, step,
               Error(ErrorCode::invalid_argument,
                     step.as<Recurrent>() != nullptr
                         ? message("the sequence length{} is outside 0 to {}", shown, extent)
                         : message("the index{} is outside an axis of size {}", shown, extent)));
}

}  // namespace falconet::gpu
