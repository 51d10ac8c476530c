// What a model's file says about itself.
#include "allocators.h"
#include "entries.h"
#include "runner.h"

namespace falconet::ort {
namespace {

void session_metadata(const SharedRunner& session, ModelMetadata*& metadata) {
  metadata = new ModelMetadata(session->metadata());
}

template <std::string ModelMetadata::* member>
void metadata_text(const ModelMetadata& metadata, Allocator& allocator, char*& text) {
  text = allocate_text(allocator, metadata.*member).release();
}

void metadata_version(const ModelMetadata& metadata, std::int64_t& version) {
  version = metadata.model_version;
}

// A key that is absent is no error, and gives null.
void find_property(const ModelMetadata& metadata, Allocator& allocator, Text key, char*& value) {
  const auto found = metadata.properties.find(std::string(key));
  const bool is_there = found != metadata.properties.end();
  value = is_there ? allocate_text(allocator, found->second).release() : nullptr;
}

void property_keys(const ModelMetadata& metadata, Allocator& allocator, char**& keys,
                   std::int64_t& count) {
  std::vector<Allocated<char>> copies;
  copies.reserve(metadata.properties.size());
  for (const auto& [key, value] : metadata.properties) {
    copies.push_back(allocate_text(allocator, key));
  }
  keys = hand_over(allocator, copies);
  count = std::ssize(copies);
}

}  // namespace

Entries metadata_entries() {
  return {
      entry<"SessionGetModelMetadata", session_metadata>(),
      plain_entry("ReleaseModelMetadata", release<ModelMetadata>),
      entry<"ModelMetadataGetProducerName", metadata_text<&ModelMetadata::producer_name>>(),
      entry<"ModelMetadataGetGraphName", metadata_text<&ModelMetadata::graph_name>>(),
      entry<"ModelMetadataGetDomain", metadata_text<&ModelMetadata::domain>>(),
      entry<"ModelMetadataGetDescription", metadata_text<&ModelMetadata::description>>(),
      entry<"ModelMetadataGetGraphDescription", metadata_text<&ModelMetadata::graph_description>>(),
      entry<"ModelMetadataGetVersion", metadata_version>(),
      entry<"ModelMetadataLookupCustomMetadataMap", find_property>(),
      entry<"ModelMetadataGetCustomMetadataMapKeys", property_keys>(),
  };
}

}  // namespace falconet::ort
