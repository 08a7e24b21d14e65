# Writes OUTPUT, which defines BuildName() as VERSION and a hash of the files that LIST names.

file(STRINGS ${LIST} sources ENCODING UTF-8)
set(hashes "")
foreach(source IN LISTS sources)
  file(SHA256 ${ROOT}/${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash "${hashes}")
string(SUBSTRING ${hash} 0 12 hash)
file(WRITE ${OUTPUT} "namespace tenon::core {\nconst char* BuildName() { return \"${VERSION}+${hash}\"; }\n}\n")
