#include "onnx/outline.h"

#include <algorithm>

#include "core/fail.h"
#include "core/platform/pages.h"
#include "graph/model_source.h"
#include "graph/stored_tensors.h"
#include "onnx/wire.h"

namespace falconet::onnx {
namespace {

// A field's tag and its length or value, which are varints of up to ten bytes each.
constexpr std::size_t longest_field_header = 20;

// Bounds the recursion. Messages that lie deeper are read whole.
constexpr int deepest_skimmed = 32;

// The messages on the way from a model to a tensor's elements.
enum class Part : std::uint8_t { model, function, graph, node, attribute, tensor, raw_data, other };

Part part_within(Part parent, std::uint32_t field) {
  struct Edge {
    Part parent;
    std::uint8_t field;
    Part child;
  };
  constexpr Edge edges[] = {// NOLINT(*-avoid-c-arrays)
                            {Part::model, 7, Part::graph},      {Part::model, 25, Part::function},
                            {Part::function, 7, Part::node},    {Part::graph, 1, Part::node},
                            {Part::graph, 5, Part::tensor},     {Part::node, 5, Part::attribute},
                            {Part::attribute, 5, Part::tensor}, {Part::attribute, 6, Part::graph},
                            {Part::tensor, 9, Part::raw_data}};
  for (const Edge& edge : edges) {
    if (edge.parent == parent && edge.field == field) return edge.child;
  }
  return Part::other;
}

// Goes through the file once, and loads all but the weights into `image`, just ahead of the parser.
class Skimmer {
 public:
  Skimmer(const Snapshot& file, std::span<std::byte> image) : file_(file), image_(image) {}

  void skim(Part part, std::string_view bytes, int depth) try {
    for (Message message = open_message(bytes); message;) {
      load({message.data().data(), std::min(message.length(), longest_field_header)});
      message.next();
      if (message.wire_type() != protozero::pbf_wire_type::length_delimited) {
        message.skip();
        continue;
      }
      const Part child = part_within(part, message.tag());
      const std::string_view content = get_bytes(message);
      if (content.size() < least_weight_bytes || child == Part::other || depth == deepest_skimmed) {
        load(content);
      } else if (child != Part::raw_data) {
        skim(child, content, depth + 1);
      }
    }
  } catch (const protozero::exception&) {
    return;  // The reader stops at the same place in this message, and explains the damage.
  }

 private:
  void load(std::string_view bytes) {
    constexpr std::size_t block = Snapshot::block_bytes;
    const auto offset =
        static_cast<std::size_t>(reinterpret_cast<const std::byte*>(bytes.data()) - image_.data());
    if (offset + bytes.size() <= loaded_) return;
    const std::size_t begin = std::max(loaded_, offset / block * block);
    loaded_ = std::min((offset + bytes.size() + block - 1) / block * block, image_.size());
    file_.read_blocks(begin, image_.subspan(begin, loaded_ - begin));
  }

  const Snapshot& file_;
  std::span<std::byte> image_;
  std::size_t loaded_ = 0;  // Where the latest read ended.
};

}  // namespace

Bytes read_outline(const Snapshot& file) {
  if (file.is_in_memory()) return file.read_all();
  const auto size = static_cast<std::size_t>(file.size());
  void* pages = size == file.size() ? platform::allocate_sparse_pages(size) : nullptr;
  if (pages == nullptr) {
    fail(ErrorCode::out_of_memory, "there is no room for a file of {} bytes", file.size());
  }
  const std::span image(static_cast<std::byte*>(pages), size);
  Bytes outline{image, {pages, [size](void* block) { platform::free_pages(block, size); }}};
  Skimmer(file, image).skim(Part::model, as_text(outline), 0);
  return outline;
}

}  // namespace falconet::onnx
