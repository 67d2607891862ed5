"""The band's tuning constants, each with its reason, in the order of its stages."""

# The scale.
SPREAD_INPUTS = 24  # The most relevant. The time of the regression grows with their square.
SPREAD_STEPS = 6  # For each feature: enough for a hump.
KNOT_TAIL = 0.005  # The steps lie within the bulk of a feature.
INPUT_STEP, OTHER_STEP = 0.15, 0.3  # Least widths. Held-out features are noisy, and need more.
CURVE_STEP = 0.9  # On curves, unless narrower ones clearly gain: about a quarter of the range.
CURVE_GAIN = 2.0  # In standard errors.
LEAST_SCATTER = 0.1  # Likewise for neighbours that all agree.
PRIOR_PENALTY = 1000.0  # Of a term that the data say nothing for: it moves the spread by 3%.
PRIOR_FREEDOM = 0.6  # Its weight, times the log of the number of terms that could be lucky.
START_PENALTY = 3.0  # Low, or that prior would hold down a term that the data do speak for.
LEAST_DISPERSION = 0.55  # Normal noise's, so that a lucky fit does not make residuals seem exact.
SPREAD_ROUNDS = 10  # The penalties have settled by then.
MOST_LEVERAGE = 0.3  # Beyond it, one step no longer approximates leaving a row out.
MOST_REDUNDANCY = 16.0  # Rows that count as one. Its estimate is too noisy to trust further.
USUAL_VARIANCE = (
    0.9,
    0.99,
)  # Of held-out rows: validation measures the first, and sees the second.
VARIANCE_SLACK = 0.05  # Of the mean squared error. Less is the jitter of changing neighbours.
FAR_SHARE = 0.5  # Of the mean squared error beyond that, a row is far. A rare group has less.
FAR_VARIANCE = 3.0  # Added there, which doubles the deviation: a kernel tuned here is off there.
# The neighbours make curves jagged, so their gain must be this many standard errors.
CLEAR_GAIN, CLEAR_GAIN_ON_CURVES = 1.0, 5.0

# The levels.
MOST_LOSS_WEIGHT = 10.0  # Wide rows count as in the loss, up to where a few would decide for all.
PRIOR_ROWS = 30  # With this many, a quantile of the residuals is as good as Student's.
SVR_ROWS = 5000  # Its time grows with their square.
SVR_KERNEL, SVR_WIDTH = "matern", 2.0  # Wide, since the shape of the noise changes slowly.
SVR_COSTS = (1e-6, 0.02, 0.07, 0.25, 0.8)  # 1 / (2 λ n). The first gives a constant.
SVR_TOLERANCE = 3e-3  # Well below the noise of validation.
SPREAD_WEIGHT = 1.5  # The shape depends on the spread more than on any one input.
CHANCE_GAIN = 0.3  # Over the rows in a tail: the share of the loss that luck can save.

# Their smoothing: of the logarithm of the quantile function's slope, against the normal score.
# The deviations of its constant, slope, bend, and each side's own bend. A log-normal law's slope is
# its σ, and a Pareto tail bends by half its shape.
PARABOLA_PRIOR = (1.0, 0.5, 0.3, 0.15, 0.15)
ROUGHNESS = (0.0, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 25.0)  # From none, to every gap as it is.
SMOOTH_LEVEL = 0.004  # The farthest that takes part: well past the join with the tail.
TIED_GAP = 1e-6  # Of the largest. Beside it these values tie, and have no density to smooth.
ROUGH_WIDTH = 1.0  # About that of a dip between two humps.
ROUGH_EVIDENCE = 2.0  # In log likelihoods, for a rougher curve. Chance seldom gives as much.

# The blend.
GATE_OFFSETS = (-4.0, -3.0, -2.0, -1.5, -1.0, -0.5, 0.0, 1.0)  # Shares from 2% to 73%.
GATE_SLOPES = (0.0, 1.0, 2.0, 4.0)  # From a constant share to one for near neighbours alone.
LEAST_GATE_UNIT = 0.3  # Of log distance. Smaller differences are noise.

# The distribution. Its knots are these levels and their mirror images.
ANCHORS = (0.05, 0.25, 0.5, 0.75, 0.95)  # Are solved. The shape changes slowly between them.
INNER_LEVELS = (0.05, 0.1, 0.17, 0.25, 0.33, 0.42)  # About a quarter of a normal score apart.
TAIL_LEVELS = (0.025, 0.01, 0.004, 1e-3, 1e-4, 1e-5)  # The last three set the shape beyond them.
TAIL_ROWS = 30_000  # Each costs a prediction of the SVR. 30 still lie beyond level 0.999.
TAIL_EXCESSES = 400  # Evenly spaced ones stand for all in the likelihood.
TAIL_SHAPES = (-0.375, 0.775, 24)  # From lighter than a normal law's to a mean that barely exists.
TAIL_SHAPE_PRIOR = 0.3  # Around the exponential: a normal law has -0.12 there, and t(3) has 0.28.
USUAL_EXCESS = 0.35  # In arms: a normal law has 0.26, and an exponential one 0.43,
TAIL_SCALE_PRIOR = 0.6  # with this deviation of its logarithm.
WILD_EXCESS = 50.0  # Times the usual. Even t(2) has only one in 600 of its excesses beyond.
TILT_LUCK = 2.0  # The squared z-score from which a tail's length may change with its start.
TILT_CAP = 0.95  # Larger excesses count as that quantile, or one of them would decide the tilt.
TILT_STEPS = 3  # The first falls short, since that cap cuts off the rows with long tails.
MEAN_LUCK = 0.5  # Standard errors of the mean, which a tail may miss. Less costs the far levels.
TAIL_POWERS = (0.0, 1.3, 14)  # Of large excesses. 0 makes a Pareto tail exponential, not bounded.
LEAST_ARM = 0.01  # Of the other side's, where half the errors tie.
PILE_ROWS = (3, 10)  # Fewer equal targets may be chance: in a large pile, and in any other.
PILE_SHARE = 0.02  # A smaller pile says too little of its chance. At a bound it is still an atom.
PILE_RATIO = 3.0  # To the next value. Rounding a smooth law accounts for less,
LARGE_PILE = 0.3  # unless it puts so many on one value that the law is not smooth any more.
MAJOR_PILE = 2 / 3  # Beyond this share, a scale of all the targets collapses where few are off it.
BALANCE_ROWS = 3000  # Evenly spaced ones, whose predictions average much as all do.
PILE_INPUTS = 12  # The most relevant. The centre speaks for the others.
CHANCE_ROWS = 20_000  # Their regression then takes under a tenth of the fit's time.
ADDITIVE_ROUNDS = 12  # The penalties have settled by then, and Newton's steps too.
FIRST_PENALTY = 10.0  # Lets each term show what it can do.
LOGIT_STEP = 5.0  # The most by which one step may turn a row's log odds round.
LATTICE_GROWTH = 1.04  # Unseen values lie a step apart for 25 steps, and then this ratio,
LATTICE_REACH = 100.0  # out to this many ranges of the targets.

# The support.
CLEAR_CROSSINGS = 2.0  # Rows expected beyond zero, of which none would be there one time in seven.
LOG_LIKE_SKEW = 1.0  # The warp's slope then triples from the lowest target to the median.
