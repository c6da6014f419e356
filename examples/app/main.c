// Runs one layer of a small decoder on three tokens, in four launches, and samples the next tokens.
// Loops on the CPU stand in for the matrix products and attention, which a real model gets from
// rocBLAS or the like. The weights are made up.
// This is plain HIP host code: it needs HIP's headers and library, but no HIP compiler.

#include <hip/hip_runtime_api.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "decoder.h"

enum {
  kTokens = 3,
  kHidden = 128,
  kHead = 32,
  kQueryHeads = 4,
  kKeyHeads = 2,
  kQkv = (kQueryHeads + 2 * kKeyHeads) * kHead,
  kInner = 256,
  kSlots = 16,
  kPositions = 16,
  kVocabulary = 1000,
};

static const int32_t kPositionOf[kTokens] = {0, 1, 2};
static const int32_t kSlotOf[kTokens] = {9, 2, 14};

static void check_hip(hipError_t error) {
  if (error == hipSuccess) return;
  fprintf(stderr, "HIP: %s\n", hipGetErrorName(error));
  exit(1);
}

static void check(foldsmith_status status) {
  if (status == FOLDSMITH_OK) return;
  fprintf(stderr, "foldsmith: %s\n", decoder_last_error());
  exit(1);
}

static void* device_buffer(size_t bytes) {
  void* pointer = NULL;
  check_hip(hipMalloc(&pointer, bytes));
  return pointer;
}

static float* floats(int count) { return (float*)device_buffer(count * sizeof(float)); }

// Both copies wait for the launches before them.
static void* upload(void* to, const void* from, size_t bytes) {
  check_hip(hipMemcpy(to, from, bytes, hipMemcpyHostToDevice));
  return to;
}

static void fetch(void* to, const void* from, size_t bytes) {
  check_hip(hipMemcpy(to, from, bytes, hipMemcpyDeviceToHost));
}

// A number between -1 and 1.
static float made_up(int64_t i, int seed) {
  return (float)((i + 1) * (i + seed) % 65521) / 32768 - 1;
}

static float* made_up_array(int count, int seed) {
  float values[kTokens * kHidden];
  for (int i = 0; i < count; ++i) values[i] = made_up(i, seed);
  return (float*)upload(floats(count), values, count * sizeof(float));
}

static float* rope_table(void) {
  float table[kPositions][2][kHead / 2];
  for (int position = 0; position < kPositions; ++position) {
    for (int i = 0; i < kHead / 2; ++i) {
      const double angle = position * pow(10000, -2.0 * i / kHead);
      table[position][0][i] = (float)cos(angle);
      table[position][1][i] = (float)sin(angle);
    }
  }
  return (float*)upload(device_buffer(sizeof table), table, sizeof table);
}

static void multiply(const float* x, int inner, float* y, int outer, int seed) {
  float in[kTokens * kInner];
  float out[kTokens * kVocabulary];
  fetch(in, x, sizeof(float) * kTokens * inner);
  for (int i = 0; i < kTokens * outer; ++i) {
    double total = 0;
    for (int k = 0; k < inner; ++k) {
      total += (double)in[i / outer * inner + k] * made_up(i % outer * inner + k, seed);
    }
    out[i] = (float)(total / 4);
  }
  upload(y, out, sizeof(float) * kTokens * outer);
}

// Each token attends to itself and to those before it.
static void attend(const float* q, const float* k_cache, const float* v_cache, float* y) {
  float queries[kTokens][kQueryHeads][kHead];
  float keys[kSlots][kKeyHeads][kHead];
  float values[kSlots][kKeyHeads][kHead];
  float out[kTokens][kQueryHeads][kHead];
  fetch(queries, q, sizeof queries);
  fetch(keys, k_cache, sizeof keys);
  fetch(values, v_cache, sizeof values);
  for (int token = 0; token < kTokens; ++token) {
    for (int head = 0; head < kQueryHeads; ++head) {
      const int shared = head * kKeyHeads / kQueryHeads;
      double sums[kHead] = {0};
      double total = 0;
      for (int seen = 0; seen <= token; ++seen) {
        const int slot = kSlotOf[seen];
        double score = 0;
        for (int i = 0; i < kHead; ++i) score += queries[token][head][i] * keys[slot][shared][i];
        const double weight = exp(score / sqrt(kHead));
        for (int i = 0; i < kHead; ++i) sums[i] += weight * values[slot][shared][i];
        total += weight;
      }
      for (int i = 0; i < kHead; ++i) out[token][head][i] = (float)(sums[i] / total);
    }
  }
  upload(y, out, sizeof out);
}

// One workspace serves all launches on a stream.
static size_t most_workspace_bytes(void) {
  size_t bytes[4] = {0};
  check(decoder_add_rms_norm_workspace_size(kTokens, &bytes[0]));
  check(decoder_rope_to_cache_workspace_size(kTokens, &bytes[1]));
  check(decoder_silu_and_mul_workspace_size(kTokens, &bytes[2]));
  check(decoder_sample_workspace_size(kTokens, &bytes[3]));
  size_t most = 0;
  for (int i = 0; i < 4; ++i) most = bytes[i] > most ? bytes[i] : most;
  return most;
}

int main(void) {
  // Optional: loads the code now, and not in the first launch.
  check(decoder_preload());

  float* x = made_up_array(kTokens * kHidden, 7919);
  float* residual = made_up_array(kTokens * kHidden, 4099);
  float* first_weight = made_up_array(kHidden, 1237);
  float* second_weight = made_up_array(kHidden, 9001);
  float* table = rope_table();
  int32_t* pos =
      (int32_t*)upload(device_buffer(sizeof kPositionOf), kPositionOf, sizeof kPositionOf);
  int32_t* slot = (int32_t*)upload(device_buffer(sizeof kSlotOf), kSlotOf, sizeof kSlotOf);
  float* wide = floats(kTokens * kVocabulary);
  float* narrow = floats(kTokens * kInner);
  float* k_cache = floats(kSlots * kKeyHeads * kHead);
  float* v_cache = floats(kSlots * kKeyHeads * kHead);
  int64_t* tokens = (int64_t*)device_buffer(kTokens * sizeof(int64_t));
  const size_t bytes = most_workspace_bytes();
  void* workspace = device_buffer(bytes);
  hipStream_t stream = NULL;
  check_hip(hipStreamCreate(&stream));

  check(decoder_add_rms_norm(x, residual, first_weight, residual, x, kTokens, 1e-6F, workspace,
                             bytes, stream));
  multiply(x, kHidden, wide, kQkv, 101);
  check(decoder_rope_to_cache(wide, pos, slot, table, narrow, k_cache, v_cache, kTokens, workspace,
                              bytes, stream));
  attend(narrow, k_cache, v_cache, narrow);
  multiply(narrow, kHidden, x, kHidden, 2003);
  check(decoder_add_rms_norm(x, residual, second_weight, residual, x, kTokens, 1e-6F, workspace,
                             bytes, stream));
  multiply(x, kHidden, wide, 2 * kInner, 30011);
  check(decoder_silu_and_mul(wide, narrow, kTokens, workspace, bytes, stream));
  multiply(narrow, kInner, x, kHidden, 40009);

  // A next layer would start from x and the residual.
  multiply(x, kHidden, wide, kVocabulary, 50021);
  check(decoder_sample(wide, tokens, kTokens, /*scalar_seed=*/2718, /*scalar_temperature=*/0.8F,
                       /*scalar_top_k=*/50,
                       /*scalar_top_p=*/0.9F, workspace, bytes, stream));
  check_hip(hipStreamSynchronize(stream));

  // The last element of each result.
  for (size_t row = 0; row < kTokens; ++row) {
    const size_t last = (row + 1) * kHidden - 1;
    float shown[2];
    int64_t token = 0;
    fetch(&shown[0], residual + last, sizeof(float));
    fetch(&shown[1], x + last, sizeof(float));
    fetch(&token, tokens + row, sizeof token);
    printf("residual %.4g, result %.4g, token %" PRId64 "\n", shown[0], shown[1], token);
  }

  check_hip(hipStreamDestroy(stream));
  void* buffers[] = {x,    residual, first_weight, second_weight, table,  pos,      slot,
                     wide, narrow,   k_cache,      v_cache,       tokens, workspace};
  for (size_t i = 0; i < sizeof buffers / sizeof *buffers; ++i) check_hip(hipFree(buffers[i]));
  return 0;
}
