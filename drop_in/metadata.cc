// What a model says about itself.

#include <map>

#include "drop_in/memory.h"
#include "drop_in/session.h"

struct OrtModelMetadata {
  std::map<std::string, std::string> properties;
  std::map<std::string, std::string> custom;
};

namespace tenon::drop_in {
namespace {

char* Property(const OrtModelMetadata& metadata, const char* name, OrtAllocator& allocator) {
  return CopyText(metadata.properties.at(name), allocator).release();
}

}  // namespace

void DefineMetadataEntries(OrtApi& api) {
  using Metadata = OrtModelMetadata;
  Define(api.SessionGetModelMetadata, [](const OrtSession& session) {
    return new Metadata{session.model->session->properties(), session.model->session->metadata()};
  });
  api.ReleaseModelMetadata = Delete;
  Define(api.ModelMetadataGetProducerName, [](const Metadata& metadata, OrtAllocator& allocator) {
    return Property(metadata, "producer_name", allocator);
  });
  Define(api.ModelMetadataGetGraphName, [](const Metadata& metadata, OrtAllocator& allocator) {
    return Property(metadata, "graph_name", allocator);
  });
  Define(api.ModelMetadataGetDomain, [](const Metadata& metadata, OrtAllocator& allocator) {
    return Property(metadata, "domain", allocator);
  });
  Define(api.ModelMetadataGetDescription, [](const Metadata& metadata, OrtAllocator& allocator) {
    return Property(metadata, "doc_string", allocator);
  });
  Define(api.ModelMetadataGetGraphDescription,
         [](const Metadata& metadata, OrtAllocator& allocator) {
           return Property(metadata, "graph_doc_string", allocator);
         });
  Define(api.ModelMetadataGetVersion, [](const Metadata& metadata) {
    return std::stoll(metadata.properties.at("model_version"));
  });
  Define(api.ModelMetadataLookupCustomMetadataMap,
         [](const Metadata& metadata, OrtAllocator& allocator, std::string_view key) {
           const auto found = metadata.custom.find(std::string(key));
           return found != metadata.custom.end() ? CopyText(found->second, allocator).release()
                                                 : nullptr;
         });
  Define(api.ModelMetadataGetCustomMetadataMapKeys,
         [](const Metadata& metadata, OrtAllocator& allocator, char**& keys, int64_t& count) {
           std::vector<std::string_view> names;
           names.reserve(metadata.custom.size());
           for (const auto& [key, value] : metadata.custom) names.emplace_back(key);
           keys = CopyTexts(names, allocator);
           count = std::ssize(names);
         });
}

}  // namespace tenon::drop_in
