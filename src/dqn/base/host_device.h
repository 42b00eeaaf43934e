#pragma once

// Marks a rule that is written once, for one value or sample, and that each back end loops over.
#ifdef __CUDACC__
#define DQN_HOST_DEVICE __host__ __device__
#else
#define DQN_HOST_DEVICE
#endif
