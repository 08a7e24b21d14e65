// Running the operators of custom_ops.cc.

#include "test/drop_in/fixture.h"

namespace {

class CustomOps : public WithEnv {
 protected:
  void ExpectTheyRun(OrtSession* session) const {
    const Own numbers = Numbers({3}, {1, 2, 4});
    const Own word = Strings({"oak"});
    const Feeds feeds = {{"x", numbers}, {"word", word}};
    EXPECT_THAT(NumbersOf(Compute(session, feeds)),
                ElementsAre(-3.5, -6.5, -12.5, -3.5, -6.5, -12.5));
    const Own letters = Compute(session, feeds, "letters");
    EXPECT_THAT(DimsOf(letters), ElementsAre(3));
    EXPECT_EQ(TextAt(letters, 2), "k");
  }

  // This keeps the library loaded, and lets it be found by the name of its function.
  void* library = dlopen(CUSTOM_OPS, RTLD_NOW | RTLD_GLOBAL);
};

TEST_F(CustomOps, AreRegisteredInThreeWays) {
  Ok(Ort().RegisterCustomOpsLibrary_V2(options, CUSTOM_OPS));
  ExpectTheyRun(Open("custom"));
  options = NewOptions();
  Ok(Ort().RegisterCustomOpsUsingFunction(options, "RegisterCustomOps"));
  ExpectTheyRun(Open("custom"));
  options = NewOptions();
  void* handle = Get(Ort().RegisterCustomOpsLibrary, options, CUSTOM_OPS);
  EXPECT_EQ(handle, library);
  ExpectTheyRun(Open("custom"));
  dlclose(handle);

  EXPECT_TRUE(Fails(Ort().RegisterCustomOpsLibrary_V2(options, "/absent/library.so")));
  EXPECT_TRUE(Fails(Ort().RegisterCustomOpsUsingFunction(options, "Absent")));
}

TEST_F(CustomOps, ReportTheirErrorsAndTheSessionStillWorks) {
  Ok(Ort().RegisterCustomOpsLibrary_V2(options, CUSTOM_OPS));
  const Own session = Open("custom");
  const auto fails_with = [](const char* words) {
    return testing::ThrowsMessage<std::runtime_error>(HasSubstr(words));
  };
  EXPECT_THAT([&] { Compute(session, {{"x", Numbers({0}, {})}, {"word", Strings({"a"})}}); },
              fails_with("there is nothing to repeat"));
  EXPECT_THAT(
      [&] { Compute(session, {{"x", Numbers({1}, {1})}, {"word", Strings({""})}}, "letters"); },
      fails_with("there is nothing to spell"));
  ExpectTheyRun(session);
  Ok(Ort().AddSessionConfigEntry(options, "test.refuse", "1"));
  EXPECT_THAT([&] { Open("custom"); }, fails_with("test.refuse"));
}

TEST_F(CustomOps, WriteToTheSessionsLog) {
  std::vector<std::string> messages;
  const OrtLoggingFunction collect = [](void* all, OrtLoggingLevel, const char*, const char*,
                                        const char*, const char* message) {
    static_cast<std::vector<std::string>*>(all)->emplace_back(message);
  };
  Ok(Ort().SetUserLoggingFunction(options, collect, &messages));
  Ok(Ort().SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_WARNING));
  Ok(Ort().RegisterCustomOpsLibrary_V2(options, CUSTOM_OPS));
  ExpectTheyRun(Open("custom"));
  EXPECT_THAT(messages, testing::IsSupersetOf({"created", "computing"}));
}

}  // namespace
