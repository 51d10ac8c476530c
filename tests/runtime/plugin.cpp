// A library with its own copy of Falconet, for the test that unloads one.
#include "falconet/falconet.h"

extern "C" FALCONET_API float run_on_four_threads(const void* model, std::size_t size) {
  const std::span bytes(static_cast<const std::byte*>(model), size);
  falconet::Session session(falconet::Model::from_bytes({bytes}), {.threads = 4});
  const auto zeros = falconet::Tensor::zeros(falconet::DType::f32, {1 << 20});
  return session.run({{"x", zeros}})[0].map<const float>()[0];
}
