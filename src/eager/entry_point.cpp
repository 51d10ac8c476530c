#include "eager/entry_point.h"

namespace falconet {
namespace {

constexpr EagerOperations operations = {eager::run_copy, eager::run_fill, eager::run_convert,
                                        eager::run_arithmetic};

}  // namespace

constinit const EntryPoint<const EagerOperations> eager_operations(operations);

}  // namespace falconet
