"""The constants of the monotone layer."""

# Anchors.
ANCHOR_SCORES = (-0.8, 0.8)  # In deviations of an input, given the others. A third gains nothing.
ANCHOR_VALUES = 256  # Quantiles of each constrained input, which are what an anchor may hold.
ANCHOR_FEATURES = 32  # The most important of the other features say where the anchors lie,
GATE_FEATURES = 16  # and so many may change a constrained input's effect.

# The rows that the free model is asked about.
KEPT_ROWS = 4000  # Training rows to make them from.
MADE_ROWS = (2250, 6000)  # The least and the most,
MADE_PER_ROW = 8  # and between those so many for each training row.
CROSS_NEIGHBOURS = 10  # Lend a made row its cells. With fewer, its band is a training row's.
WHOLE_NEIGHBOURS = 100  # One lends all free cells. The nearest would remake a training row.
OUTSIDE_SHARE = 0.1  # Of the made rows lie outside the range of a constrained input,
OUTSIDE_REACH = 0.5  # by up to so many ranges, and give the slope there.
TREND_REACH = 3.0  # That slope goes on for so many ranges, as the free model's does.
MOST_WEIGHT = 10.0  # Of a row for its band's width, over the mean, or the mean over it.
LEAST_CHANCE = 1e-4  # Of a pile, and of all else.
COVERAGE_ROWS = 1500  # The first made rows set each level's coverage.
REFIT_GROWTH = 1.1  # Fewer new rows change the effects too little to learn them again.

# The ramps.
FINE_PIECES = (4, 64)  # Of one constrained input's own curve, the least and the most,
ALL_PIECES = 512  # and of all inputs together.
COARSE_PIECES = 4  # Of a new factor in a product. Later rounds may halve it.
EVEN_SHARE = 0.25  # Knots lie this far from the quantiles towards even steps, to see a long tail.
LEAST_SPAN = 1e-6  # Every variable is of order 1, so a narrower ramp would only see rounding.
INDEX_STEPS = 8  # Smooth steps in the curve of the linear index,
INDEX_ROUNDS = 8  # and rounds that turn the index towards it.
INDEX_RIDGE = 1e-3  # Its scale is not determined, nor its direction if its curve is straight.

# The search for terms.
SEARCH_LEVELS = (0.05, 0.5, 0.95)  # Choose the terms, which all levels then share.
ROUNDS = 10
MOST_FACTORS = 4
PARENTS = 48  # Terms that may gain a factor in a round,
PIECES = 256  # and halves of terms that are rated.
NEW_TERMS = 96  # Of either kind are then tried.
MOST_TERMS = 200  # Bounds the time of a round, which grows with its cube.
LEAST_GAIN = 1e-4  # Of a term, in squared error over the noise's: half of that in pinball loss.
# A term that gains less than this over the number of rows mimics the model's noise. It is scaled
# by the noise's share of the target's deviation, since a clear signal has many small, real terms.
LUCK = 1.0
LEAST_ROUND_GAIN = 1e-3
RIDGE = 1e-5  # Of the largest term's size. Some are sums of others, and some reach few rows.
