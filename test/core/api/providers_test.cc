// Attaching providers from C++: tables of the application's own, and how long libraries stay.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <tenon/provider.hpp>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// A wrong Relu, which shows in the result. Its value lives in the host's memory.
Kernel PrepareFill(PrepareContext& context) {
  auto* value = context.Allocate<float>(1);
  *value = 6;
  return {[value](KernelContext& run) { std::ranges::fill(run.Output<float>(0), *value); }};
}

// test.Positive keeps the elements above zero, so only the kernel knows its output's size.
void InferPositive(Context& context) { context.ShapeOutput(0, kFloat32, Dims{kUnknown}); }

void Positive(KernelContext& context) {
  const auto is_positive = [](float value) { return value > 0; };
  context.ShapeOutput(0, kFloat32,
                      Dims{std::ranges::count_if(context.Input<float>(0), is_positive)});
  std::ranges::copy_if(context.Input<float>(0), context.Output<float>(0).begin(), is_positive);
}

constexpr KernelDef kKernels[] = {
    {.op = "Relu", .types = {kFloat32}, .prepare = PrepareFill},
    {.domain = "test",
     .op = "Positive",
     .types = {kFloat32},
     .run = Positive,
     .infer = InferPositive},
};
constexpr KernelDef kWithoutRule[] = {
    {.domain = "test", .op = "Positive", .types = {kFloat32}, .run = Positive}};
constexpr TenonProviderDef kOwn = DefineProvider<kKernels>("own");

std::vector<float> RunOn(const Session& session, std::vector<float> x) {
  const Value y = session.Run({{"x", Value::Wrap(x, {std::ssize(x)})}})[0];
  return {y.As<float>().begin(), y.As<float>().end()};
}

Session Open(const std::string& model, const TenonProviderDef& provider) {
  const Runtime runtime = Runtime::Create();
  runtime.AddProvider(provider);
  return Session(Text(MODELS, "/", model, ".onnx"),
                 {.runtime = runtime, .providers = {{provider.name}}});
}

TEST(Providers, AnApplicationsTableIsChosenByName) {
  EXPECT_THAT(RunOn(Open("chain", kOwn), {1}), ElementsAre(36));
  EXPECT_THAT([] { Session(MODELS "/chain.onnx", {.providers = {{"own"}}}); },
              ThrowsMessage<Error>(HasSubstr("there is no provider \"own\"")));
}

TEST(Providers, ACustomOperatorMayShapeItsOwnOutput) {
  const Session session = Open("positive", kOwn);
  EXPECT_THAT(RunOn(session, {1, -2, 3}), ElementsAre(-1, -3));
  EXPECT_THAT(RunOn(session, {-1}), ElementsAre());
}

TEST(Providers, ACustomOperatorNeedsARule) {
  static constexpr TenonProviderDef kProvider = DefineProvider<kWithoutRule>("own");
  EXPECT_THAT([] { Open("positive", kProvider); },
              ThrowsMessage<Error>(HasSubstr("own lists it, but")));
}

TEST(Providers, ANameIsTakenOnlyOnce) {
  static constexpr TenonProviderDef kImpostor = DefineProvider<kKernels>("cpu");
  const Runtime runtime = Runtime::Create();
  runtime.AddProvider(kOwn);
  for (const TenonProviderDef* provider : {&kOwn, &kImpostor}) {
    EXPECT_THAT([&] { runtime.AddProvider(*provider); },
                ThrowsMessage<Error>(HasSubstr("already")));
  }
}

TEST(Providers, ALibraryStaysAsLongAsASessionUsesIt) {
  const auto is_loaded = [] {
    void* library = dlopen(PLUGINS "/libtenon_plain.so", RTLD_NOW | RTLD_NOLOAD);
    return library != nullptr && dlclose(library) == 0;
  };
  std::optional<Session> session(
      std::in_place, MODELS "/view.onnx",
      SessionOptions{.runtime = Runtime::Create(), .providers = {{PLUGINS "/libtenon_plain.so"}}});
  EXPECT_TRUE(is_loaded());
  std::vector<float> x = {1, 2, 3, 4};
  const Value y = session->Run({{"x", Value::Wrap(x, {2, 2})}})[0];
  session.reset();
  EXPECT_FALSE(is_loaded());
  EXPECT_EQ(y.As<float>()[3], -4);
}

}  // namespace
}  // namespace tenon
