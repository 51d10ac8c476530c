#include "tools/measure/operation_cases.h"

#include <random>

#include "core/fail.h"
#include "core/geometry.h"
#include "falconet/image.h"
#include "falconet/operations.h"

namespace falconet::tools {
namespace {

constexpr Index large_side = 4000;

// Random integers below `limit`, which every type holds.
Tensor noise(DType dtype, const Shape& shape, const Device& device, unsigned limit = 128) {
  const Tensor bytes = Tensor::uninitialized(DType::u8, shape);
  std::minstd_rand generator;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run.
  for (std::uint8_t& byte : bytes.map<std::uint8_t>()) byte = (generator() >> 8U) % limit;
  return convert(bytes, Tensor::uninitialized(dtype, shape, device));
}

Index bytes_of(std::initializer_list<Tensor> tensors) {
  Index bytes = 0;
  for (const Tensor& x : tensors) {
    bytes += x.element_count() * static_cast<Index>(size_of(x.dtype()));
  }
  return bytes;
}

class CaseList {
 public:
  explicit CaseList(Device device) : device_(std::move(device)) {}

  std::vector<OperationCase> make() {
    const Shape large{large_side, large_side};
    add_copy("copy float32 4000x4000", DType::f32, large, {0, 1});
    add_fills_and_masks("float32 4000x4000", DType::f32, {large_side, large_side, 1});
    add_fills_and_masks("uint8 1080x1920x3", DType::u8, {1080, 1920, 3});
    add_copy("copy float32 32x64x128", DType::f32, {32, 64, 128}, {0, 1, 2});
    for (const Axes& order : {Axes{1, 0, 2}, Axes{0, 2, 1}, Axes{2, 1, 0}}) {
      add_copy(message("permute float32 32x64x128 by {}", order), DType::f32, {32, 64, 128}, order);
    }
    add_copy("permute uint8 1080x1920x3 by [2,0,1]", DType::u8, {1080, 1920, 3}, {2, 0, 1});
    add_conversions();
    for (const DType dtype : {DType::f32, DType::u8}) add_multiply(dtype);
    add_picture("nv21 1920x1080 to float32 640", PixelFormat::nv21, 1920, 1080, 640,
                {.fit = Fit::letterbox});
    add_picture("nv21 1280x720 to float32 416", PixelFormat::nv21, 1280, 720, 416,
                {.fit = Fit::letterbox});
    add_picture("nv21 1280x720 turned to float32 416", PixelFormat::nv21, 1280, 720, 416,
                {.rotation = 90, .fit = Fit::letterbox});
    add_picture("rgb 1920x1080 by area to float32 224", PixelFormat::rgb, 1920, 1080, 224,
                {.sampling = Sampling::area});
    add_picture("rgb 1280x720 warped to float32 256", PixelFormat::rgb, 1280, 720, 256,
                {.warp = Transform::rotation(20, {128, 128})});
    for (const Index divisor : {4, 2, 1}) add_maps(divisor);
    return std::move(cases_);
  }

 private:
  // `prepare` takes the device.
  template <typename Prepare>
  void add(std::string name, const Prepare& prepare) {
    cases_.push_back({std::move(name), [prepare, device = device_] { return prepare(device); }});
  }

  void add_copy(std::string name, DType dtype, const Shape& shape, const Axes& order) {
    add(std::move(name), [=](const Device& device) {
      const Tensor from = noise(dtype, shape, device).permute(order);
      const Tensor to = Tensor::zeros(dtype, from.shape(), device);
      return ReadyOperation{[=] { copy(from, to); }, bytes_of({from, to})};
    });
  }

  void add_fills_and_masks(std::string_view what, DType dtype, const Shape& shape) {
    const std::vector<double> colour =
        shape[2] == 1 ? std::vector{1.0} : std::vector{1.0, 2.0, 3.0};
    add(message("fill {}", what), [=](const Device& device) {
      const Tensor to = Tensor::zeros(dtype, shape, device);
      return ReadyOperation{[=] { fill(to, colour); }, bytes_of({to})};
    });
    add(message("masked fill {}", what), [=](const Device& device) {
      const Tensor to = Tensor::zeros(dtype, shape, device);
      const Tensor mask = noise(DType::u8, without(shape, 2), device, 2);
      return ReadyOperation{[=] { fill(to, colour, mask); }, bytes_of({mask, to, to})};
    });
    add(message("masked copy {}", what), [=](const Device& device) {
      const Tensor from = noise(dtype, shape, device);
      const Tensor to = Tensor::zeros(dtype, shape, device);
      const Tensor mask = noise(DType::u8, without(shape, 2), device, 2);
      return ReadyOperation{[=] { copy(from, to, mask); }, bytes_of({mask, from, to, to})};
    });
  }

  void add_conversion(DType from_type, DType to_type, bool from_host = false,
                      bool to_host = false) {
    const auto side = [](DType dtype, bool is_on_host) {
      return message("{}{}", is_on_host ? "host " : "", dtype);
    };
    const std::string_view verb = from_type == to_type ? "copy" : "convert";
    add(message("{} {} to {} 4000x4000", verb, side(from_type, from_host), side(to_type, to_host)),
        [=](const Device& device) {
          const Tensor from =
              noise(from_type, {large_side, large_side}, from_host ? Device() : device);
          const Tensor to = Tensor::zeros(to_type, from.shape(), to_host ? Device() : device);
          const ConvertOptions options{from_type == DType::u8 ? 1.0 / 255 : 1};
          return ReadyOperation{[=] { convert(from, to, options); }, bytes_of({from, to})};
        });
  }

  void add_conversions() {
    for (const DType narrow : {DType::f16, DType::bf16, DType::u8}) {
      add_conversion(DType::f32, narrow);
      add_conversion(narrow, DType::f32);
    }
    if (device_.name() == "cpu" || device_.name() == "reference") return;
    // The pairings with the host's memory, beside the transfers alone.
    for (const DType from : {DType::f32, DType::f16}) {
      for (const DType to : {DType::f32, DType::f16}) {
        add_conversion(from, to, true, false);
        add_conversion(from, to, false, true);
        if (from != to) add_conversion(from, to, true, true);
      }
    }
  }

  void add_multiply(DType dtype) {
    add(message("multiply {}{} 4000x4000", dtype == DType::u8 ? "quantized " : "", dtype),
        [=](const Device& device) {
          const auto operand = [&](float scale) {
            Tensor x = noise(dtype, {large_side, large_side}, device);
            if (dtype == DType::u8) x.set_quantization(Quantization{scale, 60});
            return x;
          };
          const std::array x{operand(0.02F), operand(0.03F), operand(0.05F)};
          return ReadyOperation{[=] { multiply(x[0], x[1], x[2]); }, bytes_of({x[0], x[1], x[2]})};
        });
  }

  void add_picture(std::string name, PixelFormat format, Index width, Index height, Index side,
                   const ToTensorOptions& options) {
    add("picture " + std::move(name), [=](const Device& device) {
      const Shape shape =
          format == PixelFormat::rgb ? Shape{height, width, 3} : Shape{height * 3 / 2, width};
      const Tensor pixels = noise(DType::u8, shape, {}, 256);
      const Tensor to = Tensor::zeros(DType::f32, {1, 3, side, side}, device);
      return ReadyOperation{[=] { to_tensor(ImageView::of(pixels, format), to, options); }};
    });
  }

  // Each side of the region is that of the picture over `divisor`.
  void add_maps(Index divisor) {
    const auto add_map = [&](std::string_view purpose, auto map) {
      const std::string share = divisor == 1 ? "all" : message("1/{}", divisor * divisor);
      add(message("map {} of uint8 2160x3840x4 to {}", share, purpose), [=](const Device& device) {
        const Shape size{2160 / divisor, 3840 / divisor};
        const Tensor region = noise(DType::u8, {2160, 3840, 4}, device)
                                  .region({(2160 - size[0]) / 2, (3840 - size[1]) / 2}, size);
        return ReadyOperation{[=] { map(region); }};
      });
    };
    add_map("read", [](const Tensor& x) { x.map<const std::uint8_t>(); });
    add_map("write", [](const Tensor& x) { x.map<std::uint8_t>(Contents::discard); });
    add_map("change", [](const Tensor& x) { x.map<std::uint8_t>(); });
  }

  Device device_;
  std::vector<OperationCase> cases_;
};

}  // namespace

std::vector<OperationCase> operation_cases(const Device& device) {
  return CaseList(device).make();
}

}  // namespace falconet::tools
