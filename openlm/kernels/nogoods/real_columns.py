"""The column of each feature of a move. `real_features.py` defines them.

"Relative" means less the mean over the step's moves. Most counts are shown as logarithms.
"""

BREAKS = 0  # the nogoods that the move would violate
BREAKS_NOTHING = 1
RELATIVE_BREAKS = 2
MAKES = 3  # the violations that it would end, besides the one that was picked
WAIT = 4  # the steps since its variable last moved
JUST_MOVED = 5
MOVED_MOST_RECENTLY = 6
RELATIVE_WAIT = 7
RELATIVE_MOVE_COUNT = 8
RELATIVE_WEIGHTED_BREAKS = 9  # breaks, each weighted by how often it was repaired lately
RELATIVE_WEIGHTED_MAKES = 10  # the same for makes
REPAIR_BALANCE = 11
NUM_BASE_FEATURES = 12

LOSS = 12  # breaks less makes
LOSS_FOR_DEGREE = 13
AGE = 14  # the sweep time since its variable last moved
TIME_AWAY = 15  # the time since the variable last had the new value
POLARITY = 16  # how much more often the new literal occurs than the old one
HELD_TIME_BALANCE = 17  # how much longer the new value has been held than the old one
NEAR_BALANCE = 18  # second-level makes less second-level breaks, in long nogoods
NEAR_MAKES = 19
DEGREE = 20
IS_STAYING = 21  # this and the next two are also given for the choice to make no move
PROGRESS = 22
NUMBER_OF_MOVES = 23  # that the step has
NUM_FEATURES = 24
