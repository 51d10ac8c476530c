// A library with its own copy of Falconet, for the test that unloads one.
#include "falconet/falconet.h"

extern "C" FALCONET_API float run_on_four_threads(const void* model, std::size_t size) {
  using namespace falconet;
  Session session(Model::from_bytes({{static_cast<const std::byte*>(model), size}}),
                  {.threads = 4});
  return session.run({{"x", Tensor::zeros(DType::f32, {1 << 20})}})[0].map<const float>()[0];
}
