"""The model's tuning constants, each with its reason, in the order of the stages.

Inputs are in deviations, and the target in robust deviations from its median. `bench/ablations.py`
measures what the optional parts are worth.
"""

from typing import NamedTuple

# Sizes.
LEAST_ROWS = 5  # Fewer say nothing: of the inputs at all, or of what a gap or a value means.
FEW_ROWS = 100  # Fewer cannot tell a gain of the SVR or of the neighbours from luck.
SUMMARY_ROWS = 10_000  # Enough for a column's moments and quantiles, to about 1%.
LEARNING_ROWS = 200_000  # Among which the kernel's blocks of neighbours are found.
ERROR_ROWS = 100_000  # For the scale and the levels: 100 rows still lie beyond level 0.999.
BLOCK_VALUES = 2**18  # In a temporary array, so that it stays in the processor's cache.
PREDICTION_VALUES = 2**22  # In a block of predictions, which bounds their memory.


class Effort(NamedTuple):
    """How much work a fit does. The tables are interpolated in their first column, the rows."""

    members: int  # Searches for the kernel, of which the mean is taken.
    schedule: tuple[tuple[int, int, int, int], ...]  # A block's rows, the blocks, and a step's.
    exact_rows: int  # Up to which the centre is one exact model.
    cell_rows: tuple[tuple[int, int], ...]  # A cell's own, which shrink as the data grow.


# More steps than these overfit the kernel as much as they gain, so further time goes into members.
EFFORTS = {
    "normal": Effort(
        members=1,
        schedule=((300, 224, 45, 1), (1000, 256, 90, 1), (3000, 336, 250, 2), (9000, 384, 380, 2)),
        exact_rows=3000,
        cell_rows=((3000, 1000), (15_000, 650)),
    ),
    "high": Effort(
        members=5,
        schedule=((300, 224, 70, 1), (1000, 320, 130, 1), (3000, 384, 260, 2), (9000, 448, 460, 2)),
        exact_rows=10_000,
        cell_rows=((10_000, 2500), (30_000, 1600)),
    ),
}

# Weights.
HEAVY_SHARE = 0.1  # This share of rows counts at least once, however huge a few weights are.
MOST_PRECISION = 1e3  # A row that counted for more would make the covariance singular.
KEPT_WEIGHT = 0.5  # Lighter rows are thinned before the kernel is learned from them.

# Inputs.
MOST_INDICATORS = 12  # Each is an input of the metric, whose time grows with their number.
LEARNED_GAPS = 30  # Rows, from which the spread of those with a gap is known to about 15%,
LEARNED_GAP_SHARE = 0.25  # or this share of them, since the other rows must carry the band.
CYCLES = (1, 7, 365.2425)  # In days.
LEAST_CYCLES = 1.5  # With fewer turns in the data, a cycle cannot be told from a trend.
POWERS = (1.0, 0.7, 1.3, 0.35, 1.65, 0.001, 1.999)  # Of Yeo-Johnson. A tie goes to the mildest.
RADIUS_ROWS = (300, 2000)  # From so many a radius can be told from luck, and so many are enough.
RADIUS_REACH = 1.5  # Its centre is so near the medians, in about deviations. Or it is just a slope.
RADIUS_EVIDENCE = 20.0  # Twice a log likelihood, which chance reaches in no one of 500 pairs.
FARTHEST = 1e30  # That a standardised input can lie. Its square is still finite.
SOFT_LIMIT = 4.0  # Inputs saturate here, so that no one row dominates a distance.

# Outliers.
OUTER_SHARE = 0.05  # Of the targets at each end may be wild. The span is that of the others.
LEAST_SPAN = 1.0  # Where nearly all targets are equal.
OUTER_REACH = 3.0  # Spans beyond it, 11 normal deviations, up to which the t distribution copes.
MOST_ARM_RATIO = 100.0  # A skewed target's long side reaches at most so much further.
NEAR_ROWS = 3  # For each far row in the pilot model, or their mere number would explain them.
UNEXPLAINED_SHARE = 0.3  # Of its distance. Shrinkage leaves less of a real group unexplained.
TAIL_DEGREES = 8  # Of the t distribution of the noise. Fewer cost accuracy on clean data.
PILOT_DEGREES = 20  # More for the kernel, whose large errors are often signal that it must keep.
OUTLIER_ROUNDS = 5  # A row's factor has settled by then.

# The target's warp.
REFERENCE_ROWS = 2000  # Enough to standardise it, at every step of the optimiser.
LEAST_REACH = 0.3  # Of a bound from the median where a quarter of the targets tie on it.
POLE_TIES = (
    2  # The pole stays as far below the lowest targets as this many times their number span.
)
POLE_SHARE = 0.9  # Of the way to the pole, the curve goes on. So a positive band stays positive.
USUAL_SKEW = 2.5  # More makes the likelihood court the small targets, which the loss hardly sees.
MOST_SKEW = 25.0  # Eleven decades below the median. Beyond, rounding hides the small targets.
START_SKEWS = (-25, -12, -6, -3, -1.5, 0, 1.5, 3, 6, 12, 25)  # The search can go twice as far.
SKEW_COST = 0.06  # For each row of one block: a likelihood is keener on a warp than the loss is.
ROWS_A_SLOPE = 5  # With fewer, a linear model says nothing of where to start.


# The kernel.
class Prior(NamedTuple):
    """A normal prior around 0, for a group of the kernel's parameters."""

    deviation: float
    unit: float  # Of the optimiser's steps, which evens out the curvature.
    largest: float


class Curved(NamedTuple):
    """A curved term, and the logarithms of where it starts."""

    formula: str
    amplitude: float
    zoom: float


SMOOTH = Curved("matern", -1.0, 0.0)  # At the start this explains much of the variance,
ROUGH = Curved("manhattan", -1.0, 0.0)  # as does the term that has thresholds.
FINE = Curved("laplace", -3.0, 1.0)  # What only near rows share, such as a street's prices.
AMPLITUDE_PRIOR = Prior(2.0, 1.0, 8.0)  # A term may explain nearly all, or nearly nothing.
NOISE_PRIOR = Prior(4.0, 1.0, 22.0)  # Simulated data have next to no noise.
NOISE_SLOPE_PRIOR = Prior(0.3, 0.3, 2.0)  # Noise is mostly near constant.
SKEW_PRIOR = Prior(1.5, 0.3, MOST_SKEW)  # A log-normal target has about 2.
ZOOM_PRIOR = Prior(1.5, 0.5, 8.0)  # All of a term's scales move together.
SCALE_PRIOR = Prior(1.5, 1.0, 8.0)  # Wide enough to switch a useless input off.
SLOPE_PRIOR = Prior(0.7, 0.7, 8.0)  # Narrower: each block's own slopes would mimic a bend.
RAWNESS_PRIOR = Prior(0.3, 0.5, 1.0)  # A line in a skewed input runs away, so it needs evidence.
RAW_SHARE = 0.5  # A line in the raw inputs that leaves less of the error is such evidence.
TILT_PRIOR = Prior(0.1, 0.15, 1.0)  # Narrow, or a few wild rows would set the envelope.
BEND_PRIOR = Prior(0.45, 0.675, 4.0)  # Enough to turn a map into a logarithm.
LEAST_SIGNAL = 0.4  # It shrinks with the square of the signal's share, taken as at least this.
ROWS_A_SHAPE = 50  # With fewer an input, those two and the noise would explain residuals away.
MIX_PRIOR = Prior(0.15, 0.225, 8.0)  # Narrow, since these grow with the inputs' square.
STEEPNESS_PRIOR = Prior(0.7, 1.05, 8.0)  # A threshold needs a few segments to be steep.
LINEAR_SHARE = 0.04  # At the start the linear term explains a little,
LOG_GROUP_AMPLITUDE = -2.0  # a group some,
LOG_LABEL_AMPLITUDES = (-5.0, -3.0)  # each category's own curves and lines next to nothing,
LOG_NOISE = -2.0  # and the noise the rest.
LINE_SHARE = 0.01  # If a line leaves less of the variance than this, the start is that line.
CLEAR_SLOPE = 5.0  # Standard errors, for the slope of a rare group to set its own prior.
MOST_LOG_NOISE = 20.0  # Beyond it a row is ignored anyway.
START_DISTANCE = 0.5  # Between typical rows at the start: they are correlated, but not alike.
LINEAR_REACH = 1e4  # A flag on one row of a hundred million lies this far out.
ROUNDING_NOISE = 1e-9  # Of the kernel's size. With less noise the factorisation would fail.
SEGMENTS = 12  # Of an input's map. Up to twice as many distinct values get one each.
BALANCED_FLAG = 2.0  # Its length. A rarer flag is longer, up to twice that,
FLAG_POWER = 4  # and then starts with an eighth of a balanced one's rise.
BEND_WAVES = 3  # In a map's steepness: a logarithm, an S and one turn more.
MOST_LOG_ENVELOPE = 3.0  # A term is then 400 times its usual size, which the factorisation bears.
LEAST_GAP = 1e-6  # Knots any closer are the same value, rounding aside.
MOST_MIXED = 32  # Inputs. Beyond it the mixing matrix has more entries than data can settle.
SCREENING_PRIOR = 10.0  # Of squared z-scores, which keeps a screened start near isotropic.
FIRST_ROWS, FIRST_BLOCK_ROWS = 1200, 200  # Wide blocks, which need only find the useful inputs.
BLOCK_ROWS = 384  # A block's matrix then stays in the processor's cache.
MOST_BLOCKS = 100  # Of one cut. More rows than they hold would each be seen less than thrice.
CUT_AXES = 16  # Random directions in which a cut sees the rows: they keep distances roughly.
EARLY_SHARE = 1 / 3  # Of the stochastic steps come before the last round.
EMPHASIS = 0.3  # Of held-out densities in their objective, which do not take the model as true.
EMPHASIS_ROWS = 1000  # With fewer it is less, since those densities are the noisier guide.
SKEW_ROWS = 3000  # More rows raise the cost of a skew in proportion, as they do its gain.
SHAKE = 0.5  # Of the logarithms of the scales, from which a further search starts.
MOST_POINT_VALUES = 2**26  # Half a gigabyte, which further searches may fill with their views.
SEED = 0  # Any will do.
WIDE_SHARE = 1 / 6  # Blocks from all over, for each of neighbours. They show the long range.
FIRST_STEPS = 12  # Of L-BFGS, which brings the parameters to their order of magnitude.
OPTIMISER = {"maxcor": 20, "ftol": 1e-4}  # A finer optimum does not lower the test loss.
FIRST_STEP = 10.0  # The objective is per row, times this, for a first step of the right size.
DESCENT_RATE = 0.15  # In the priors' units, so that a parameter can cross its prior several times.
DESCENT_RAMP = 5  # Steps up to that rate, since the first gradients say little of their noise.
DESCENT_MEMORIES = (0.8, 0.95)  # Of the gradient and its square. Short, as the steps are few.
LEAST_SLOPE = 1e-5  # Of the objective. A smaller one is not worth a full step.
CURVE_INPUTS = 3  # With so few inputs, people look at the curves, and expect smooth ones.
CURVE_BENDS = 2.2  # Their prior is this much wider, or a steep start would make the rest ripple.
CURVE_ROWS = 1500  # With fewer it narrows in proportion, since the ends would bend by chance.
CLEAR_EVIDENCE = 5.0  # A difference of log likelihoods, needed to keep curves with corners.
CURVE_STEPS = (10, 20)  # Of L-BFGS after the stochastic steps: without corners, and then with.
TRIAL_BLOCKS = 8  # Enough to tell which of two kernels is clearly the better.
FINE_EVIDENCE = 2.0  # In log likelihoods, for the fine term to stay.
FINE_NOISE = 0.5  # Of its variance becomes noise if it goes. The other terms take the rest.
OPTIMISM_ROWS = 4600  # Of so many rows,
LATE_ROWS = 200  # these wait for the last round: enough to measure optimism to 2%. At most one
KERNEL_FOLDS = 4  # of this many folds does. On few rows each gets its turn,
FOLD_STEPS = 8  # with this many steps after its first round, and as many for their mean.
ROWS_AN_INPUT = 2  # With fewer, any number of rows is few.
MOST_OPTIMISM = 4.0  # An estimate above it is noise from a handful of groups.

# Time, as far as other stages see it. The rest is in `time/settings.py`.
LEAST_WAVE = 1.9  # Steps in a wave, with room for months of unequal length.
PERIODS = 40  # Held out in turn: each is long, and yet the others are nearly all the rows.
HORIZON_WEIGHT = 0.3  # In the levels' kernel: a step and a period ahead are about a width apart.

# Random effects.
EFFECT_ROUNDS = 4  # The variance between values has settled by then,
EFFECT_SWEEPS = 3  # the columns have shared out what they have in common,
BACKFITS = 3  # and so have the columns and the kernel.

# The centre.
LEAST_CELL_ROWS = 200  # Whatever `cache_size` says, since smaller cells cannot learn.
CELL_OVERLAP = 1.0  # A cell trains on as many rows around it as it owns.
AXIS_ROWS, AXIS_ROUNDS = 500, 8  # A cut needs only a rough principal axis.
LANDMARKS = 640  # Their fit then takes about a fifth of the cells' time.
LANDMARK_FOLDS = 8  # Its held-out errors come from nearly all the rows.
LANDMARK_BLOCK_ROWS = 2048  # Large enough for BLAS to run at full speed.
DISCOUNTS = (1, 4, 16, 64)  # Dependent rows may count for this much less than they seem.
LEAST_GAIN = 0.002  # Of the held-out error, for which a further discount is worth its fit.
NEIGHBOURS = 32  # Enough for a rough 5% quantile.
VARIANCE_NEIGHBOURS = 15  # With the row itself, they fill whole vectors of the processor.
SOFTENING = 0.02  # Of the noise's variance. Nearer neighbours count no more than ones this near.
LAST_NEIGHBOUR = 0.001  # Of its share is left to the last, so that none jumps in or out.
QUANTILE_WINDOW = 0.05  # Of levels, over which the neighbours' quantiles are averaged.
LUCK = 1.5  # The centre counts only once its squared z-score against a constant exceeds this.

# Shared with the band, whose own constants are in band_settings.py.
LARGEST_RATIO = 6.0  # A residual of more spreads than this pulls no harder.
LEAST_SIZE = 1e-3  # Of the mean residual, so that exact zeros do not pull the spread to nothing.
BLEND_ROWS = 10_000  # Plenty for the blend's two parameters, or for a change of the scale.
SINGLE_SHARE = 0.02  # If fewer targets are one of a kind, as few new ones will be new values.

# Gaps.
GAP_FEATURES = 64  # The most relevant. Each pattern of gaps costs their cube.
LEAST_GAP_RELEVANCE = 1e-3  # Of the whole. An input that matters less is not worth the draws.
COMPLETE_SHARE = 0.5  # Rows with a gap stay out of the band's fit, unless that leaves fewer,
COMPLETE_ROWS = 40  # or fewer than these, of which each one moves a quantile.
DONORS = 512  # Enough that a strong correlation still leaves dozens to draw from.
GAP_RIDGE = 0.1  # In rows for each feature, so that indicators that sum to 1 can be inverted.
DRAWS = (24, 2.4)  # Slices, out to this normal score. Each costs a prediction.
RESIDUAL_SLICES = (32, 3.3)  # Likewise for the noise, out to the level 0.0005.
MIXTURE_WINDOW = 0.02  # Of levels, which smooths the steps between slices.
GAP_BLOCK_ROWS = 256  # Bounds the memory of their draws.

# Novelty.
RANGE_SLACK, SLACK_ROWS = 0.25, 10.0  # Few rows span only part of an input's true range.
NOVELTY_REACH = 1.5  # Ranges beyond the slack, at which novelty is 1.
FALLBACK = (2.0, 6.0)  # In those reaches. A trend is believed for 3 ranges, and not at all past 9,
CLIP_REACH = 10.0  # so "auto" clips no nearer than this many ranges of the targets.
LEAST_RELEVANCE = 0.01  # Even a useless input is novel ten times further out.
USUAL_SHARE = 0.99  # Of the training rows are as near a neighbour as is usual.
GAP_SLACK = 0.25  # Of a typical distance beyond that, before a gap counts.

# Updates.
YOUNG_ROWS = 1000  # A kernel from fewer would cost over 2% of the loss once the rows are many,
RELEARN_GROWTH = 3  # so it is learned again from this many times its rows: half as much work again.
LARGE_BATCH = 0.2  # Of the rows. Steps for more would take as long as solving the cells again,
CELL_GROWTH = 1.5  # as is done when they have grown this much, which keeps time in proportion.
STEP_ROWS = 64  # New rows in one step, which with the next two make a block of a few hundred:
STEP_NEIGHBOURS = 12  # the old rows nearest to each, which it moves most,
STEP_SPREAD = 256  # and rows from all over the cell, which hold the rest of it still.
LANDMARK_SPREAD = 1024  # Rows that stand for all in the landmarks' step: more than the landmarks.
LANDMARK_RECENT = 256  # The latest rows count in full there, since they may lie apart.
BAND_MEMORY = 0.5  # Of the rows: the band's size follows the errors of about that many.
NEW_VALUE_VARIANCE = 1.0  # Of a new value's effect, among indicators: as large as the target's.
