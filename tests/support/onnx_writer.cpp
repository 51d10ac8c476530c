#include "support/onnx_writer.h"

#include <gtest/gtest.h>

#include <protozero/pbf_writer.hpp>
#include <random>

namespace falconet::testing {
namespace {

using protozero::pbf_writer;

template <typename Fill>
std::string write(Fill fill) {
  std::string bytes;
  pbf_writer writer(bytes);
  fill(writer);
  return bytes;
}

void add_all(pbf_writer& writer, protozero::pbf_tag_type field, const Messages& messages) {
  for (const std::string& message : messages) writer.add_string(field, message);
}

std::string tensor_header(const std::string& name, ElementType type, const Shape& shape) {
  return write([&](pbf_writer& tensor) {
    for (const std::int64_t extent : shape) tensor.add_int64(1, extent);
    tensor.add_int32(2, static_cast<int>(type));
    tensor.add_string(8, name);
  });
}

}  // namespace

std::string value_info(const std::string& name, ElementType type, const Shape& shape) {
  const std::string dimensions = write([&](pbf_writer& all) {
    for (const std::int64_t extent : shape) {
      all.add_string(1, write([&](pbf_writer& one) { one.add_int64(1, extent); }));
    }
  });
  const std::string tensor_type = write([&](pbf_writer& tensor) {
    tensor.add_int32(1, static_cast<int>(type));
    tensor.add_string(2, dimensions);
  });
  return write([&](pbf_writer& info) {
    info.add_string(1, name);
    info.add_string(2, write([&](pbf_writer& any) { any.add_string(1, tensor_type); }));
  });
}

std::string float_tensor(const std::string& name, const Shape& shape,
                         const std::vector<float>& values) {
  return tensor_header(name, ElementType::f32, shape) + write([&](pbf_writer& tensor) {
           tensor.add_bytes(9, reinterpret_cast<const char*>(values.data()),
                            values.size() * sizeof(float));
         });
}

std::string random_tensor(const std::string& name, const Shape& shape) {
  return float_tensor(name, shape, elements(random_floats(shape)));
}

std::string integer_tensor(const std::string& name, const Shape& shape,
                           const std::vector<std::int64_t>& values) {
  return tensor_header(name, ElementType::i64, shape) + write([&](pbf_writer& tensor) {
           tensor.add_packed_int64(7, values.begin(), values.end());
         });
}

std::string external_tensor(const std::string& name, const Shape& shape,
                            const std::string& location, int offset) {
  const auto entry = [](const std::string& key, const std::string& value) {
    return write([&](pbf_writer& pair) {
      pair.add_string(1, key);
      pair.add_string(2, value);
    });
  };
  return tensor_header(name, ElementType::f32, shape) + write([&](pbf_writer& tensor) {
           add_all(tensor, 13,
                   {entry("location", location), entry("offset", std::to_string(offset))});
           tensor.add_int32(14, 1);
         });
}

std::string integer_attribute(const std::string& name, std::int64_t value) {
  return write([&](pbf_writer& attribute) {
    attribute.add_string(1, name);
    attribute.add_int64(3, value);
  });
}

std::string integers_attribute(const std::string& name, const std::vector<std::int64_t>& values) {
  return write([&](pbf_writer& attribute) {
    attribute.add_string(1, name);
    for (const std::int64_t value : values) attribute.add_int64(8, value);
  });
}

std::string graph_attribute(const std::string& name, const std::string& graph) {
  return write([&](pbf_writer& attribute) {
    attribute.add_string(1, name);
    attribute.add_string(6, graph);
  });
}

std::string node(const std::string& op_type, const Messages& inputs, const Messages& outputs,
                 const Messages& attributes) {
  return write([&](pbf_writer& writer) {
    add_all(writer, 1, inputs);
    add_all(writer, 2, outputs);
    writer.add_string(4, op_type);
    add_all(writer, 5, attributes);
  });
}

std::string graph(const GraphParts& parts) {
  return write([&](pbf_writer& writer) {
    add_all(writer, 1, parts.nodes);
    add_all(writer, 5, parts.initializers);
    add_all(writer, 11, parts.inputs);
    for (const std::string& name : parts.outputs) {
      writer.add_string(12, write([&](pbf_writer& info) { info.add_string(1, name); }));
    }
  });
}

std::string model_bytes(const GraphParts& parts) {
  return write([&](pbf_writer& writer) {
    writer.add_int64(1, 8);
    writer.add_string(7, graph(parts));
    writer.add_string(8, write([](pbf_writer& opset) { opset.add_int64(2, 17); }));
  });
}

Model open_bytes(std::string bytes, const ModelOptions& options) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return Model::from_bytes({std::as_bytes(std::span(*owner)), owner}, options);
}

Tensor random_floats(const Shape& shape) {
  Tensor tensor = Tensor::zeros(DType::f32, shape);
  std::mt19937 generator(static_cast<unsigned>(tensor.element_count()));
  std::uniform_real_distribution<float> distribution(-0.3F, 0.3F);
  for (float& value : tensor.map<float>()) value = distribution(generator);
  return tensor;
}

Error error_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  ADD_FAILURE() << "nothing was thrown";
  return {ErrorCode::internal, ""};
}

Model small_network() {
  const std::string pads = integers_attribute("pads", {1, 1, 1, 1});
  return model({
      .inputs = {value_info("x", ElementType::f32, {-1, 3, -1, -1})},
      .initializers = {random_tensor("first", {32, 3, 3, 3}),
                       random_tensor("second", {32, 32, 3, 3}),
                       random_tensor("depthwise", {64, 1, 3, 3}), random_tensor("dense", {64, 80}),
                       float_tensor("scales", {4}, {1, 1, 2, 2}), random_tensor("gain", {80})},
      .nodes = {node("Conv", {"x", "first"}, {"a"}, {pads}), node("Relu", {"a"}, {"b"}),
                node("Conv", {"b", "second"}, {"c"}, {pads}), node("Sigmoid", {"c"}, {"d"}),
                node("Mul", {"c", "d"}, {"e"}),
                node("Concat", {"b", "e"}, {"f"}, {integer_attribute("axis", 1)}),
                node("Resize", {"f", "", "scales"}, {"g"}),
                node("Conv", {"g", "depthwise"}, {"h"}, {pads, integer_attribute("group", 64)}),
                node("MaxPool", {"h"}, {"i"}, {integers_attribute("kernel_shape", {2, 2})}),
                node("GlobalAveragePool", {"i"}, {"j"}), node("Flatten", {"j"}, {"k"}),
                node("MatMul", {"k", "dense"}, {"l"}),
                node("LayerNormalization", {"l", "gain"}, {"m"}), node("Softmax", {"m"}, {"y"})},
      .outputs = {"y"},
  });
}

}  // namespace falconet::testing
