// The public functions, which every build has. Without the feature `eager` they throw.
#include "falconet/operations.h"

#include "eager/operands.h"
#include "runtime/eager_operations.h"

namespace falconet {

Tensor copy(const Tensor& source, const Tensor& destination, const Tensor& mask) {
  return eager_operations.require().copy(source, destination, mask);
}

void fill(const Tensor& destination, std::span<const double> values, const Tensor& mask) {
  eager_operations.require().fill(destination, values, mask);
}

Tensor convert(const Tensor& source, const Tensor& destination, const ConvertOptions& options) {
  return eager_operations.require().convert(source, destination, options);
}

Tensor convert(const Tensor& source, DType dtype, const ConvertOptions& options) {
  eager::check_operand(source, "source");
  return convert(source, Tensor::uninitialized(dtype, source.shape(), source.device()), options);
}

Tensor multiply(const Tensor& a, const Tensor& b, const Tensor& destination,
                const ArithmeticOptions& options) {
  return eager_operations.require().combine(Op::multiply, a, b, destination, options);
}

Tensor add(const Tensor& a, const Tensor& b, const Tensor& destination,
           const ArithmeticOptions& options) {
  return eager_operations.require().combine(Op::add, a, b, destination, options);
}

Tensor subtract(const Tensor& a, const Tensor& b, const Tensor& destination,
                const ArithmeticOptions& options) {
  return eager_operations.require().combine(Op::subtract, a, b, destination, options);
}

}  // namespace falconet
