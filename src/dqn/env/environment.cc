#include "dqn/env/environment.h"

namespace dqn {

void EnvOptions::Describe(Options& options) {
  options.Section("Environment");
  options.Add("env", env, "An Atari game's name, a ROM's path, a Gymnasium id, or catch.");
  options.Add("sticky_actions", sticky_actions, {0, 1},
              "Probability that a frame repeats the previous frame's action.");
  options.AddChoice(
      "screen", screen, {"grey", "colour", "palette"},
      "What is kept of an image. Atari has grey, or its whole screen's palette codes.");
  options.Add("frame_size", frame_size, {0, kMaxFrameSide},
              "Height and width of the network's frames; 0 for the image's own size.");
  options.Add("crop_top", crop_top, {0, 256},
              "Resize to this many more rows, and drop them from the top.");
  options.Add("crop_bottom", crop_bottom, {0, 256}, "The same, at the bottom.");
  options.Add("max_game_frames", max_game_frames, {1, kMaxSteps},
              "A game is cut off after this many frames. That is not a terminal state.");
  options.Section("Atari");
  options.Add("frame_skip", frame_skip, {1, 64}, "Frames for which each action is held.");
  options.Add("max_pool", max_pool, "Take the brighter pixel of a step's last two frames.");
  options.Add("noop_max_frames", noop_max_frames, {0, 1000},
              "Each game starts with 1 to this many idle frames; 0 for none.");
  options.Add("full_actions", full_actions,
              "Offer every legal action, not the game's minimal set.");
  options.Add("mode", mode, {-1, 1e6}, "Game mode; -1 is the game's default.");
  options.Add("difficulty", difficulty, {0, 3}, "Position of the difficulty switches.");
  options.Section("Gymnasium");
  options.Add("detect_images", detect_images,
              "Treat stacked frames, float images and small grids as images, not as vectors.");
  options.Section("Gymnasium", Scope::kMachine);
  options.Add("env_processes", env_processes,
              "Give each environment a process of its own, so that slow ones step side by side.");
}

}  // namespace dqn
