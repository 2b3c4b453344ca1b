// A small branch predictor after TAGE (Seznec and Michaud, 2006), for directions and targets alike.
// It is plain C, since the recorder and the ChampSim reader both use it.
#pragma once

enum { kPredictorTables = 4, kPredictorBits = 13 };

typedef struct {
  unsigned short tag, outcome, confidence;
} Prediction;

typedef struct {
  unsigned long long history;
  Prediction tables[kPredictorTables][1 << kPredictorBits];
} BranchPredictor;

// Learns the outcome, which is 0 or 1 or a hash of a target, and returns whether it was foreseen.
static inline int predicts(BranchPredictor* predictor, unsigned long long address,
                           unsigned short outcome) {
  static const unsigned long long kHistories[kPredictorTables] = {0, 0x3f, 0x3ffff, ~0ull};
  const unsigned long long history = predictor->history;
  Prediction *found, *longer = 0;
  unsigned short longer_tag = 0;
  for (int table = kPredictorTables - 1;; --table) {  // the longest history that is known decides
    unsigned long long key = (address * 0x9E3779B97F4A7C15 ^ (history & kHistories[table]));
    key = (key ^ key >> 32) * 0xBF58476D1CE4E5B9;
    found = &predictor->tables[table][key >> (64 - kPredictorBits)];
    if (!table || found->tag == (unsigned short)(key >> 32)) break;
    longer = found;
    longer_tag = key >> 32;
  }
  predictor->history = outcome > 1 ? history << 3 ^ outcome % 8 : history << 1 ^ outcome;
  if (found->outcome == outcome) {
    found->confidence += found->confidence < 3;
    return 1;
  }
  if (found->confidence)
    --found->confidence;
  else
    found->outcome = outcome;
  if (longer && !longer->confidence--) {
    longer->tag = longer_tag;
    longer->outcome = outcome;
    longer->confidence = 0;
  }
  return 0;
}
