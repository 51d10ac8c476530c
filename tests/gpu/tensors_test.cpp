// Tensors on a GPU: mapping, the eager operations, pictures, and sessions that take and give them.
#include <gmock/gmock.h>

#include <bit>
#include <cstring>
#include <numeric>

#include "backends/gpu/opencl/api.h"
#include "backends/gpu/opencl/driver.h"
#include "core/element.h"
#include "core/tensor_access.h"
#include "falconet/falconet.h"
#include "gpu/gpu.h"
#include "support/onnx_writer.h"

namespace falconet::testing {
namespace {

using ::testing::ElementsAre;

// An OpenCL driver that takes its device for a discrete GPU, whose memory the host cannot map.
gpu::DriverPtr discrete_driver() {
  static gpu::opencl::Api api = *gpu::opencl::load_api();
  api.clGetDeviceInfo = [](cl_device_id device, cl_device_info name, std::size_t size, void* value,
                           std::size_t* needed) {
    const cl_int status =
        gpu::opencl::load_api()->clGetDeviceInfo(device, name, size, value, needed);
    if (name == CL_DEVICE_HOST_UNIFIED_MEMORY) std::memset(value, 0, size);
    return status;
  };
  return gpu::opencl::find_adapters(api).at(0).open();
}

class GpuTensors : public ::testing::TestWithParam<std::string> {
 protected:
  static Device open(const std::string& name) {
    const gpu::DriverPtr driver = name == "discrete_opencl" ? discrete_driver() : driver_of(name);
    return device_of(gpu_target(driver, driver->traits()).backend);
  }

  Tensor upload(const Tensor& tensor) const {
    Tensor result = Tensor::uninitialized(tensor.dtype(), tensor.shape(), device);
    result.set_quantization(tensor.quantization());
    return copy(tensor, result);
  }

  static Tensor download(const Tensor& tensor) {
    return copy(tensor, Tensor::uninitialized(tensor.dtype(), tensor.shape()));
  }

  static std::vector<std::byte> bytes(const Tensor& tensor) {
    return elements<std::byte>(download(tensor));
  }

  // The same for floats, where one NaN is as good as another.
  static std::vector<std::uint64_t> bits(const Tensor& tensor) {
    std::vector<std::uint64_t> all;
    const Tensor on_host = download(tensor);
    for (const double value : TensorAccess::view(on_host).to_vector<double>()) {
      all.push_back(std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value));
    }
    return all;
  }

  Device device = open(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Gpu, GpuTensors, ::testing::Values("opencl", "discrete_opencl", "vulkan"),
                         [](const auto& each) { return each.param; });

template <typename T>
Tensor counting(const Shape& shape) {
  Tensor tensor = Tensor::zeros(dtype_of<T>(), shape);
  const Mapping<T> all = tensor.map<T>();
  std::iota(all.begin(), all.end(), T{0});
  return tensor;
}

TEST_P(GpuTensors, AMappedRegionIsReadAndWrittenAlone) {
  const Tensor tensor = upload(counting<float>({3, 4}));
  {
    const Mapping<float> corner = tensor.region({1, 2}, {2, 2}).map<float>();
    float& last = corner.data()[corner.strides()[0] + corner.strides()[1]];
    EXPECT_EQ(last, 11);
    last = -1;
  }
  std::ranges::fill(tensor.select(0, 0).map<float>(Contents::discard), 9);
  EXPECT_THAT(elements(tensor), ElementsAre(9, 9, 9, 9, 4, 5, 6, 7, 8, 9, 10, -1));
  EXPECT_THAT(elements(Tensor::zeros(DType::f32, {2}, device)), ElementsAre(0, 0));
  EXPECT_THAT(elements(Tensor::zeros(DType::f32, {0}, device)), ElementsAre());
}

TEST_P(GpuTensors, CopiesBetweenAnyViewsAndSides) {
  const Tensor row = upload(counting<float>({6}));
  copy(row.slice(0, 0, 5), row.slice(0, 1, 6));
  EXPECT_THAT(elements(row), ElementsAre(0, 0, 1, 2, 3, 4));

  const Tensor on_host = counting<float>({6});
  copy(row.slice(0, 5, 2, -1), on_host.slice(0, 0, 6, 2));
  EXPECT_THAT(elements(on_host), ElementsAre(4, 1, 3, 3, 2, 5));
  copy(on_host.slice(0, 5, -1, -1), row);
  EXPECT_THAT(elements(row), ElementsAre(5, 2, 3, 3, 1, 4));

  const Device other = open(GetParam() == "vulkan" ? "opencl" : "vulkan");
  EXPECT_EQ(elements(copy(row, Tensor::uninitialized(DType::f32, {6}, other))), elements(row));
}

TEST_P(GpuTensors, FillsThroughAMask) {
  const Tensor pixels = upload(counting<std::uint8_t>({3, 2}));
  fill(pixels, {7, 300}, tensor_of<std::uint8_t>({3}, {0, 9, 1}));
  EXPECT_THAT(elements<std::uint8_t>(pixels), ElementsAre(0, 1, 7, 255, 7, 255));
}

TEST_P(GpuTensors, ConvertsEveryHalfAndEveryTieAsTheCpuDoes) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const Tensor halves = counting<std::uint16_t>({65536}).reinterpret(dtype);
    const Tensor floats = convert(halves, DType::f32);
    const std::vector wide = elements<std::uint32_t>(floats.reinterpret(DType::u32));
    EXPECT_EQ(bits(convert(upload(halves), DType::f32)), bits(floats)) << to_string(dtype);

    std::vector<std::uint32_t> around;
    for (std::size_t i = 0; i + 1 < wide.size(); ++i) {
      const double middle =
          (double{std::bit_cast<float>(wide[i])} + std::bit_cast<float>(wide[i + 1])) / 2;
      const auto tie = std::bit_cast<std::uint32_t>(static_cast<float>(middle));
      around.insert(around.end(), {wide[i], tie - 1, tie, tie + 1});
    }
    const Tensor near = Tensor::wrap(around.data(), DType::f32, {std::ssize(around)});
    EXPECT_EQ(bits(convert(upload(near), dtype)), bits(convert(near, dtype))) << to_string(dtype);
  }
}

TEST_P(GpuTensors, SaturatesAsTheCpuDoes) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const Tensor floats = tensor_of<float>({12}, {0.5, 1.5, -2.5, 254.5, 7e4, -7e4, 3e9, -3e9, 1e19,
                                                infinity, -infinity, std::nanf("")});
  const Tensor integers = convert(floats, DType::i32);
  for (const DType dtype : {DType::u8, DType::i16, DType::i32, DType::u32}) {
    EXPECT_EQ(bytes(convert(upload(floats), dtype)), bytes(convert(floats, dtype)));
    EXPECT_EQ(bytes(convert(upload(integers), dtype)), bytes(convert(integers, dtype)));
  }
}

TEST_P(GpuTensors, RoundsTheProductAndTheSumApart) {
  const Tensor x = random_floats({4096});
  const ConvertOptions options{.scale = 1.0F / 3, .shift = 0.1F};
  EXPECT_EQ(bytes(convert(upload(x), DType::f32, options)), bytes(convert(x, DType::f32, options)));
}

TEST_P(GpuTensors, MultipliesEveryQuantizedPairAsTheCpuDoes) {
  Tensor a = counting<std::uint8_t>({256, 1});
  Tensor b = counting<std::uint8_t>({256});
  Tensor expected = Tensor::zeros(DType::u8, {256, 256});
  a.set_quantization(Quantization{0.02F, 120});
  b.set_quantization(Quantization{0.05F, 7});
  expected.set_quantization(Quantization{0.2F, 100});
  const Tensor actual = multiply(upload(a), upload(b), upload(expected));
  EXPECT_EQ(bytes(actual), bytes(multiply(a, b, expected)));
}

TEST_P(GpuTensors, DoublesAreComputedOnTheHostWithAWarning) {
  std::string warning;
  set_log_callback([&](LogLevel, std::string_view text) { warning = text; });
  const Tensor x = upload(counting<double>({4}));
  add(x.slice(0, 0, 4, 2), x.slice(0, 1, 4, 2), x.slice(0, 0, 4, 2));
  set_log_callback({});
  EXPECT_THAT(elements<double>(x), ElementsAre(1, 1, 5, 3));
  EXPECT_THAT(warning, ::testing::HasSubstr("runs on the CPU"));
}

TEST_P(GpuTensors, APlanKeepsNoTensorAlive) {
  Tensor x = upload(counting<float>({8}));
  const std::weak_ptr memory = TensorAccess::memory(x);
  add(x, x, x);
  EXPECT_EQ(elements(x).back(), 14);
  x = {};
  EXPECT_TRUE(memory.expired());
}

TEST_P(GpuTensors, PicturesComeOutAsOnTheReference) {
  const Tensor noise =
      convert(random_floats({60 * 46 * 3}), DType::u8, {.scale = 127, .shift = 128});
  const std::vector pixels = elements<std::uint8_t>(noise);
  const Transform slanted{{0.9F, 0.3F, -2, -0.2F, 1.1F, 3, 0.002F, 0.001F, 1}};
  const std::array<std::pair<PixelFormat, ToTensorOptions>, 4> cases = {{
      {PixelFormat::nv21, {.fit = Fit::letterbox}},
      {PixelFormat::bgr, {.sampling = Sampling::area}},
      {PixelFormat::grey, {.sampling = Sampling::nearest}},
      {PixelFormat::rgb, {.warp = slanted}},
  }};
  for (const auto& [format, options] : cases) {
    const ImageView image = ImageView::packed(pixels.data(), format, 60, 46);
    const Tensor actual = Tensor::zeros(DType::f32, {1, 3, 24, 20}, device);
    const Tensor expected = Tensor::zeros(DType::f32, {1, 3, 24, 20}, Device::open("reference"));
    to_tensor(image, actual, options);
    to_tensor(image, expected, options);
    EXPECT_THAT(elements(actual),
                ::testing::Pointwise(::testing::FloatNear(1e-4F), elements(expected)));
  }
}

TEST_P(GpuTensors, GoThroughASessionWithNoTransfer) {
  const Tensor x = random_floats({1, 3, 12, 12});
  const std::vector expected = elements(Session(small_network()).run({{"x", x}})[0]);
  Session session(small_network(), {.device = device});
  const Tensor input = upload(x);
  Tensor output = Tensor::zeros(DType::f32, {0}, device);
  for (int run = 0; run < 2; ++run) session.run({{"x", input}}, {{"y", output}});
  const DriverCalls calls = session.report().gpu.value_or(GpuReport{}).driver_calls;
  EXPECT_EQ(std::tuple(calls.transfers, calls.argument_bindings, calls.waits), std::tuple(0, 0, 1));
  EXPECT_TRUE(TensorAccess::memory(output));

  const auto is_expected = ::testing::Pointwise(::testing::FloatNear(1e-3F), expected);
  EXPECT_THAT(elements(output), is_expected);
  EXPECT_THAT(elements(session.run({{"x", x}})[0]), is_expected);
  const Tensor view = upload(x.permute({0, 2, 3, 1})).permute({0, 3, 1, 2});
  EXPECT_THAT(elements(session.run({{"x", view}})[0]), is_expected);
  fill(output, 0);
  Session(small_network()).run({{"x", input}}, {{"y", output}});
  EXPECT_THAT(elements(output), is_expected);
}

TEST_P(GpuTensors, VisitTheHostWhereAModelReadsThem) {
  Session session(model({.inputs = {value_info("x", ElementType::f32, {4})},
                         .nodes = {node("NonZero", {"x"}, {"y"})},
                         .outputs = {"y"}}),
                  {.device = device});
  Tensor output = Tensor::zeros(DType::i64, {0}, device);
  session.run({{"x", upload(tensor_of<float>({4}, {0, 3, 0, 1}))}}, {{"y", output}});
  EXPECT_THAT(elements<std::int64_t>(output), ElementsAre(1, 3));
  EXPECT_TRUE(TensorAccess::memory(output));
}

}  // namespace
}  // namespace falconet::testing
