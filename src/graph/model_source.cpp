#include "graph/model_source.h"

#include "graph/external_data.h"

namespace falconet {

ModelSource ModelSource::open(const std::filesystem::path& path,
                              const ExternalDataResolver& resolver) {
  ModelSource source = of(std::make_shared<Snapshot>(path), resolver);
  if (!resolver) source.external_data = resolver_beside(path);
  return source;
}

ModelSource ModelSource::of(SnapshotPtr file, const ExternalDataResolver& resolver) {
  if (!resolver) return {std::move(file)};
  return {std::move(file), [resolver](const std::string& location) {
            return std::make_shared<Snapshot>(resolver(location));
          }};
}

ModelSource ModelSource::of(Bytes bytes, const ExternalDataResolver& resolver) {
  return of(std::make_shared<Snapshot>(std::move(bytes)), resolver);
}

bool ModelSource::is_tflite() const {
  constexpr std::uint64_t mark_offset = 4;
  constexpr std::string_view mark = "TFL3";
  return file->size() >= mark_offset + mark.size() &&
         as_text(file->read(mark_offset, mark.size())) == mark;
}

}  // namespace falconet
