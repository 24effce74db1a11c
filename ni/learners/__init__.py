"""The learners that `dice_train --learner` has by name. Each is an `ni.Learner`."""
