"""The built-in learners of `dice_train --learner`. Each is an `ni.Learner`."""
