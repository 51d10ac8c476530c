#include "onnx/source.h"

#include "onnx/external_data.h"

namespace falconet::onnx {

Source Source::open(const std::filesystem::path& path, const ExternalDataResolver& resolver) {
  Source source = of(std::make_shared<Snapshot>(path), resolver);
  if (!resolver) source.external_data = resolver_beside(path);
  return source;
}

Source Source::of(SnapshotPtr file, const ExternalDataResolver& resolver) {
  if (!resolver) return {std::move(file)};
  return {std::move(file), [resolver](const std::string& location) {
            return std::make_shared<Snapshot>(resolver(location));
          }};
}

Source Source::of(Bytes bytes, const ExternalDataResolver& resolver) {
  return of(std::make_shared<Snapshot>(std::move(bytes)), resolver);
}

}  // namespace falconet::onnx
