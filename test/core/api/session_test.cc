// The session API's descriptions and its rules of ownership.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon {
namespace {

using Floats = std::vector<float>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Session Open(const std::string& name, const SessionOptions& options = {}) {
  return Session(Text(MODELS, "/", name, ".onnx"), options);
}

Value Vector(Floats& data) { return Value::Wrap(data, {std::ssize(data)}); }

Floats Read(const Value& value) { return {value.As<float>().begin(), value.As<float>().end()}; }

TEST(Session, DescribesTheModel) {
  const Session session = Open("chain");
  ASSERT_EQ(session.inputs().size(), 1U);
  const Port& input = session.inputs()[0];
  EXPECT_EQ(input.name, "x");
  EXPECT_EQ(input.type, kFloat32);
  EXPECT_EQ(Text(input.shape), "[-1]");
  EXPECT_THAT(session.outputs()[0].dim_names, ElementsAre("n"));
  EXPECT_EQ(session.metadata().at("purpose"), "chain");
  EXPECT_EQ(session.properties().at("producer_name"), "tests");
}

TEST(Session, FixedShapesReachTheOutputsAndAreEnforced) {
  const Session session = Open("chain", {.shapes = {{"x", {3}}}});
  EXPECT_EQ(Text(session.outputs()[0].shape), "[3]");
  Floats x = {1, 2};
  EXPECT_THAT([&] { session.Run({{"x", Vector(x)}}); },
              ThrowsMessage<Error>(HasSubstr("should have shape [3]")));
}

TEST(Session, AnOutputOutlivesItsSessionAndRuntimeAndFeedsAnother) {
  Floats x = {-3, 1};
  const Value y = Open("chain", {.runtime = Runtime::Create()}).Run({{"x", Vector(x)}})[0];
  EXPECT_THAT(Read(Open("chain").Run({{"x", y}})[0]), ElementsAre(1, 25));
  EXPECT_THAT(Read(y), ElementsAre(0, 4));
  EXPECT_THAT(x, ElementsAre(-3, 1));
}

TEST(Session, AKernelWritesStraightToTheCallersBufferThroughAView) {
  Floats x = {1, 2, 3, 4};
  Floats y(4);
  struct Spy {
    const Floats& buffer;
    Floats after_first_step{};
  } spy{y};
  const TenonRunOptions options = {.size = sizeof(TenonRunOptions),
                                   .on_step =
                                       [](void* user, size_t step, int64_t, int64_t) {
                                         Spy& self = *static_cast<Spy*>(user);
                                         if (step == 0) self.after_first_step = self.buffer;
                                       },
                                   .user = &spy};
  Open("view").Run({{"x", Value::Wrap(x, {2, 2})}}, {{"y", Value::Wrap(y, {1, 4})}}, &options);
  EXPECT_THAT(spy.after_first_step, ElementsAre(-1, -2, -3, -4));
  EXPECT_EQ(y, spy.after_first_step);
}

TEST(Session, WhatOnlyTheOtherBranchReturnsStaysOutOfTheCallersBuffer) {
  Floats x = {1, 2};
  Floats y(2);
  const bool condition = false;
  const std::vector<Value> outputs = Open("branch").Run(
      {{"x", Vector(x)}, {"c", Value::Wrap(kBool, {}, &condition)}}, {{"y", Vector(y)}, {"z"}});
  EXPECT_THAT(y, ElementsAre(2, 4));
  EXPECT_THAT(Read(outputs[1]), ElementsAre(-1, -4));
}

TEST(Session, ABufferOfTheWrongShapeIsRefused) {
  Floats x = {1, 2};
  Floats y = {7};
  EXPECT_THAT(
      [&] { Open("chain").Run({{"x", Vector(x)}}, {{"y", Vector(y)}}); },
      ThrowsMessage<Error>(HasSubstr("is float32 [2], but the value given for it is float32 [1]")));
  EXPECT_THAT(y, ElementsAre(7));
}

TEST(Session, ADonatedInputBecomesTheOutputUnlessSomeoneElseHoldsIt) {
  for (const bool shared : {false, true}) {
    std::vector<Input> inputs;
    inputs.push_back({"x", Value::Allocate(kFloat32, {1}), /*donate=*/true});
    float* memory = inputs[0].value.As<float>().data();
    *memory = 2;
    const Value other_holder = shared ? inputs[0].value : Value();
    const Value y = Open("chain").Run(std::move(inputs))[0];
    EXPECT_THAT(Read(y), ElementsAre(9));
    EXPECT_EQ(y.As<float>().data() == memory, !shared);
    EXPECT_EQ(*memory, shared ? 2 : 9);
  }
}

TEST(Session, AValueThatIsMovedIntoABracedListIsDonated) {
  Value x = Value::Allocate(kFloat32, {1});
  float* memory = x.As<float>().data();
  *memory = 2;
  const Value y = Open("chain").Run({{"x", std::move(x), /*donate=*/true}})[0];
  EXPECT_THAT(Read(y), ElementsAre(9));
  EXPECT_EQ(y.As<float>().data(), memory);
}

TEST(Session, TheLogNamesADonatedInputThatSomeoneElseHolds) {
  std::string log;
  const auto append = [](void* user, const char* line) {
    *static_cast<std::string*>(user) += line;
  };
  const Runtime runtime = Runtime::Create({sizeof(TenonRuntimeOptions), append, &log});
  Floats x = {2};
  const Value held = Vector(x);
  Session(MODELS "/chain.onnx", {.runtime = runtime}).Run({{"x", held, /*donate=*/true}});
  EXPECT_THAT(log, testing::HasSubstr("\"x\" is donated, but the caller has another reference"));
  EXPECT_THAT(x, ElementsAre(2));
}

TEST(State, CarriesAnOutputToTheNextRun) {
  State state(Open("chain"), {{"y", "x"}});
  Floats x = {1};
  EXPECT_TRUE(state.Run({{"x", Vector(x)}}, {}).empty());
  EXPECT_THAT(Read(state.Run({}, {{"y"}})[0]), ElementsAre(25));
  EXPECT_THAT(Read(state.Run({}, {{"y"}})[0]), ElementsAre(676));
  EXPECT_THAT(x, ElementsAre(1));
}

TEST(Session, AnInputMayBeBoundToAnOutput) {
  Floats state = {1};
  const Session session = Open("chain");
  for (int i = 0; i < 2; ++i) session.Run({{"x", Vector(state)}}, {{"y", Vector(state)}});
  EXPECT_THAT(state, ElementsAre(25));
}

TEST(Session, TwoBoundInputsMaySwapPlaces) {
  Floats a = {1};
  Floats b = {2};
  Open("pair").Run({{"a", Vector(a)}, {"b", Vector(b)}}, {{"c", Vector(a)}, {"d", Vector(b)}});
  EXPECT_THAT(a, ElementsAre(2));
  EXPECT_THAT(b, ElementsAre(1));
}

TEST(Session, BytesMayComeWithAFolderAndBeLent) {
  std::ifstream file(MODELS "/lookup.onnx", std::ios::binary);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  for (const bool lend : {false, true}) {
    const Session session(std::as_bytes(std::span(bytes)),
                          {.data_folder = MODELS "/data", .lend_model = lend});
    std::vector<int64_t> index = {60'000};
    EXPECT_THAT(Read(session.Run({{"i", Value::Wrap(index, {1})}})[0]), ElementsAre(60'000));
    std::ostringstream mappings;
    mappings << std::ifstream("/proc/self/maps").rdbuf();
    EXPECT_EQ(mappings.str().find("table.bin") != std::string::npos, lend);
  }
}

TEST(Session, AValueMustMatchItsData) {
  Floats x = {1, 2, 3};
  EXPECT_THROW(Value::Wrap(x, {2, 2}), Error);
  EXPECT_THROW(Value::Allocate(kFloat32, {-1}), Error);
  EXPECT_THROW(Value::Wrap(kFloat32, Dims{1}, reinterpret_cast<char*>(x.data()) + 1), Error);
  EXPECT_THROW(Vector(x).As<double>(), Error);
}

TEST(Session, ADeviceCompilesAndUploadsWeightsOnceAndLeaksNothing) {
  std::vector<std::string> log;
  const Runtime runtime =
      Runtime::Create({.size = sizeof(TenonRuntimeOptions),
                       .log =
                           [](void* user, const char* message) {
                             static_cast<std::vector<std::string>*>(user)->emplace_back(message);
                           },
                       .log_user = &log});
  const Session session =
      Open("chain",
           {.runtime = runtime, .providers = {{PLUGINS "/libtenon_device.so"}}, .fallback = false});
  EXPECT_THAT(log, ElementsAre("compile 3", "constant 1", "upload"));
  for (const size_t length : {2, 5}) {
    log.clear();
    Floats x(length, 2);
    EXPECT_EQ(Read(session.Run({{"x", Vector(x)}})[0]), Floats(length, 9));
    EXPECT_THAT(log, ElementsAre("start with 1", "upload", "download"));
  }
}

}  // namespace
}  // namespace tenon
