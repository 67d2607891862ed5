"""The model's tuning constants, each with its reason, in the order of the stages.

Inputs are in deviations, and the target in robust deviations from its median. `bench/ablations.py`
measures what the optional parts are worth.
"""

from typing import NamedTuple

# Sizes.
LEAST_ROWS = 5  # Fewer say nothing of the inputs, and get the unconditional levels.
SUMMARY_ROWS = 10_000  # Enough for a column's moments and quantiles, to about 1%.
LEARNING_ROWS = 200_000  # Among which the metric's blocks of neighbours are found.
ERROR_ROWS = 100_000  # For the spread and the levels: 100 rows still lie beyond level 0.999.
BLOCK_VALUES = 2**18  # In a temporary array, so that it stays in the processor's cache.
PREDICTION_VALUES = 2**22  # In a block of predictions, which bounds their memory.

# Weights.
HEAVY_SHARE = 0.1  # This share of rows counts at least once, however huge a few weights are.
MOST_PRECISION = 1e3  # A row that counted for more would make the covariance singular.
KEPT_WEIGHT = 0.5  # Lighter rows reach the metric only by chance, in proportion to their weight.

# Inputs.
MOST_INDICATORS = 12  # Each is an input of the metric, whose time grows with their number.
COMMON_SHARE = 0.02  # Of the rows, for one value among many to get an indicator.
LEAST_SHRINKAGE = 0.1  # In rows. A category's mean is never taken as exact.
LEAST_CATEGORY_SHARE = 0.01  # Of the variance, so that a weak category is not erased.
CYCLES = (1, 7, 365.2425)  # In days.
LEAST_CYCLES = 1.5  # With fewer turns in the data, a cycle cannot be told from a trend.
POWERS = (1.0, 0.7, 1.3, 0.35, 1.65, 0.001, 1.999)  # Of Yeo-Johnson. A tie goes to the mildest.
SOFT_LIMIT = 4.0  # Inputs saturate here, so that no one row dominates a distance.

# The target.
OUTER_SHARE = 0.01  # Of the targets at each end, which may be wild.
OUTER_REACH = 2.0  # They are pulled in to this many ranges of the others.
LEAST_REACH = 0.3  # Of the warp's bounds from the median, which keeps its pole away from ties.


# The metric.
class Prior(NamedTuple):
    """A normal prior around 0, for a group of the kernel's parameters."""

    deviation: float
    unit: float  # Of the optimiser's steps, which evens out the curvature.
    largest: float


AMPLITUDE_PRIOR = Prior(2.0, 1.0, 8.0)  # A kernel may explain nearly all, or nearly nothing.
NOISE_PRIOR = Prior(4.0, 1.0, 22.0)  # Simulated data have next to no noise.
NOISE_SLOPE_PRIOR = Prior(0.3, 0.3, 2.0)  # Noise is mostly near constant.
SKEW_PRIOR = Prior(1.0, 0.2, 0.92)  # At 1 the logarithm's pole would touch a target.
ZOOM_PRIOR = Prior(1.5, 0.5, 8.0)  # All of a kernel's scales move together.
SCALE_PRIOR = Prior(1.5, 1.0, 8.0)  # Wide enough to switch a useless input off.
MIX_PRIOR = Prior(0.15, 0.15 * 1.5, 8.0)  # Narrow, since these grow with the inputs' square.
STEEPNESS_PRIOR = Prior(0.7, 0.7 * 1.5, 8.0)  # A threshold needs a few segments to be steep.
LOG_AMPLITUDES = (-1.0, -1.0, -2.0)  # At the start the kernels explain most of the variance,
LOG_NOISE = -2.0  # and the noise the rest.
MOST_LOG_NOISE = 20.0  # Beyond it a row is ignored anyway.
START_DISTANCE = 0.5  # Between typical rows at the start: they are correlated, but not alike.
ROUNDING_NOISE = 1e-9  # Of the kernel's size. With less noise the factorisation would fail.
SEGMENTS = 12  # Of an input's map. Up to twice as many distinct values get one each.
LEAST_GAP = 1e-6  # Knots any closer are the same value, rounding aside.
MOST_MIXED = 32  # Inputs. Beyond it the mixing matrix has more entries than data can settle.
SCREENING_PRIOR = 10.0  # Of squared z-scores, which keeps a screened start near isotropic.
FIRST_ROWS, FIRST_BLOCK_ROWS = 1200, 200  # Random blocks, which need only find the useful inputs.
BLOCK_ROWS = 384  # A block's matrix then stays in the processor's cache.
MOST_BLOCKS = 12  # More cost time in proportion, and gain little.
WIDE_BLOCKS = 2  # Of them are random, since neighbours say little of the kernel at long range.
STEPS = (12, 20, 30)  # Of L-BFGS in each round. More overfit as much as they gain.
OPTIMISER = {"maxcor": 20, "ftol": 1e-4}  # A finer optimum does not lower the test loss.
FIRST_STEP = 10.0  # The objective is per row, times this, for a first step of the right size.
TAIL_DEGREES = 8  # Of the t distribution of the noise. Fewer cost accuracy on clean data.
OUTLIER_ROUNDS = 5  # A row's factor has settled by then.
CURVE_INPUTS = 3  # With so few inputs, people look at the curves, and expect smooth ones.
CLEAR_EVIDENCE = 5.0  # A difference of log likelihoods, needed to keep curves with corners.

# The centre.
EXACT_ROWS = 3000  # One exact model of this many takes a quarter of a second.
CELL_ROWS = ((3000, 15_000), (1200, 750))  # Own rows of a cell, which shrink as the data grow.
LEAST_CELL_ROWS = 200  # Whatever `cache_size` says, since smaller cells cannot learn.
CELL_OVERLAP = 1.0  # A cell trains on as many rows around it as it owns.
AXIS_ROWS, AXIS_ROUNDS = 500, 8  # A cut needs only a rough principal axis.
LANDMARKS = 640  # Their fit then takes about a fifth of the cells' time.
LANDMARK_FOLDS = 8  # Its held-out errors come from nearly all the rows.
LANDMARK_BLOCK_ROWS = 2048  # Large enough for BLAS to run at full speed.
DISCOUNTS = (1, 4, 16, 64)  # Dependent rows may count for this much less than they seem.
LEAST_GAIN = 0.002  # Of the held-out error, for which a further discount is worth its fit.
NEIGHBOURS = 32  # Enough for a rough 5% quantile.
SOFTENING = 0.02  # Of the noise's variance. Nearer neighbours count no more than ones this near.
LAST_NEIGHBOUR = 0.001  # Of its share is left to the last, so that none jumps in or out.
QUANTILE_WINDOW = 0.05  # Of levels, over which the neighbours' quantiles are averaged.

# The spread.
SPREAD_INPUTS = 24  # The most relevant. The time of the regression grows with their square.
SPREAD_STEPS = 6  # For each feature: enough for a hump.
KNOT_TAIL = 0.005  # The steps lie within the bulk of a feature.
INPUT_STEP, OTHER_STEP = 0.15, 0.3  # Least widths. Held-out features are noisy, and need more.
LARGEST_RATIO = 6.0  # A residual of more spreads than this pulls no harder.
LEAST_SIZE = 1e-3  # Of the mean residual, so that exact zeros do not pull the spread to nothing.
LEAST_SCATTER = 0.1  # Likewise for neighbours that all agree.
START_PENALTY = 30.0  # Lets each term show what it can do in the first round.
PENALTY_PRIOR = (0.3, 3e-4)  # Freedom and squares that each term starts with: it favours none.
LEAST_DISPERSION = 0.3  # Half of normal noise's, so that tied residuals do not seem exact.
SPREAD_ROUNDS = 10  # The penalties have settled by then.
MOST_LEVERAGE = 0.3  # Beyond it, one step no longer approximates leaving a row out.
MOST_REDUNDANCY = 16.0  # Rows that count as one. Its estimate is too noisy to trust further.
OPTIMISM, MOST_PARAMETER_SHARE = 1.25, 0.3  # Of held-out errors, for each parameter a row.
# The neighbours make curves jagged, so their gain must be this many standard errors.
CLEAR_GAIN, CLEAR_GAIN_ON_CURVES = 2.0, 5.0

# The levels.
MOST_ANCHORS = 7  # Levels that are solved. The shape changes slowly between them.
SVR_ROWS = 5000  # Its time grows with their square.
SVR_KERNEL, SVR_WIDTH = "matern", 2.0  # Wide, since the shape of the noise changes slowly.
SVR_COSTS = (1e-6, 0.02, 0.07, 0.25, 0.8)  # 1 / (2 λ n). The first gives a constant.
SVR_TOLERANCE = 3e-3  # Well below the noise of validation.
SPREAD_WEIGHT = 1.5  # The shape depends on the spread more than on any one input.
CHANCE_GAIN = 0.3  # Over the rows in a tail: the share of the loss that luck can save.

# The blend.
BLEND_ROWS = 10_000  # Plenty for two parameters.
GATE_OFFSETS = (-4.0, -3.0, -2.0, -1.5, -1.0, -0.5, 0.0, 1.0)  # Shares from 2% to 73%.
GATE_SLOPES = (0.0, 1.0, 2.0, 4.0)  # From a constant share to one for near neighbours alone.
LEAST_GATE_UNIT = 0.3  # Of log distance. Smaller differences are noise.

# Novelty.
RANGE_SLACK, SLACK_ROWS = 0.25, 10.0  # Few rows span only part of an input's true range.
NOVELTY_REACH = 1.5  # Ranges beyond the slack, at which novelty is 1.
LEAST_RELEVANCE = 0.01  # Even a useless input is novel ten times further out.
USUAL_SHARE = 0.99  # Of the training rows are as near a neighbour as is usual.
GAP_SLACK = 0.25  # Of a typical distance beyond that, before a gap counts.
