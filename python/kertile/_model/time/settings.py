"""The constants of the forecasts, each with its reason. Times are in spans of the history."""

from typing import NamedTuple


class TimePrior(NamedTuple):
    """Of a term's amplitude."""

    share: float  # It is usually this share of what the target varies by at the term's pace,
    pull: float  # and this much evidence, in log likelihoods, divides it by e.


# The terms.
LEVEL = TimePrior(4.0, 2.0)  # Always there, and wide enough for the start of a trend.
DRIFT, SLOPE = TimePrior(0.2, 0.25), TimePrior(0.5, 0.3)  # Most series wander, and many rise.
BEND, SWING = TimePrior(0.05, 0.2), TimePrior(0.1, 0.12)  # A steady past is weak evidence.
MEMORY = TimePrior(0.002, 0.05)  # Small, or it would mimic a random walk and narrow its band.
SEASON, SEASON_DRIFT = TimePrior(0.03, 0.05), TimePrior(0.01, 0.05)  # Often absent.
NOISE_SHARE, NOISE_PULL = 0.3, 0.1  # A random walk has none.
TIME_PRIOR = 2.0  # The deviation of each logarithm.
TIME_REACH = 20.0  # A logarithm this far below its middle has vanished.
SWING_MEMORY = 0.1  # Of the part of a slope that fades. The memories cover anything shorter.
LEAST_MEMORY, MOST_MEMORY = 1e-6, 0.2  # A longer one cannot be told from a drift.
MEMORY_RATIO = 6.0  # A mix of two memories this far apart passes for any between them.
HISTORY = 0.2  # The process starts so much earlier, by when its memories have settled.
FARTHEST_TIME = 1e6  # Its cube, the variance of a bending trend, is far from overflowing.
HARMONICS = 6  # Enough for any monthly pattern. The kernel adds what is sharper.
WAVE_POWERS = (2.0, 0.0)  # Their variances fall as these powers: a smooth season, and a sharp one.
LEAST_TURNS = 0.65  # With so much of a cycle, its end says how its start will come round again.
CLEAR_LINE, LINE_WINDOW = 30.0, 20  # Over the median of so many frequencies: chance gives 1 in 1e5.
LEAST_REPEATS = 3  # Of a cycle that no calendar vouches for.

# Learning their amplitudes.
LEARNING_KNOTS = 3000  # They cost a tenth of the kernel's time,
LEARNING_SERIES = 16  # and come from at least so many series.
TREND_STEPS, TIME_STEPS = (12,), (15, 15)  # Of L-BFGS in each round. More change no forecast.
TIME_OPTIMISER = {"maxcor": 30, "ftol": 0, "gtol": 0.1}  # A slope of the log likelihood.

# The series.
LEAST_PRESENCE = 0.05  # Of the times, at which a series has a row on average.
KEY_GAIN = 1.2  # A column of the key must tell this many times more rows apart.
PANEL_SHARE = 0.9  # Of the rows are alone at their time in a series, if whole numbers name them.

# The trend and the warp.
PERIOD_FOLDS = 3  # So a period's neighbours are never held out with it.
LEAST_PERIOD = 4  # Steps, for a line to be fitted within it.
LOG_SHARES = (0.5, 1.0)  # Of the logarithm's skew: much like a square root, and the logarithm.
TIME_SKEW_COST = 0.03  # Half of SKEW_COST, since a trend shows the warp that a season needs.
WARP_EVIDENCE = 3.0  # In log likelihoods.
PILE_SHARE = 0.02  # Of the targets at a bound. They attract a warp that the loss does not like.
GROWTH_REACH = 2.0  # Ranges of the targets, beyond which exponential growth turns straight.
LEAST_LEFT = 1e-6  # Of the target's deviation, where the trend is exact.

# Forecasts.
CLEAR_RECURRENCE = 3.0  # Standard errors, for a season that the terms lack to be worth a kernel.
# Of so many rows, the kernel that forecasts learns from these: a half, and then a third.
AHEAD_ROWS = ((768, 1536, 2304, 4608), (384, 768, 768, 1536))
WITHIN_STEPS = 8  # Further from any training time, a row is forecast and not interpolated.
LEAST_HISTORY = 0.3  # Before the first origin. Less would make the errors too large.
MOST_HORIZON = 0.2  # The history holds too few longer forecasts to learn from.
LEAST_FORECASTS, MOST_FORECASTS = 1500, 20_000  # Few rows are forecast from several origins.
STRETCHES = 3  # Of time, on which the band's shapes are validated,
SHAPE_ROWS = 430  # if each then has 100 rows. Forecasts of fewer only repeat their errors.
FORECAST_WINDOWS = 0.3  # Forecasts over this much are worth one error: half of those made.
USUAL_GROWTH, GROWTH_PRIOR = 1.16, 0.4  # The future holds breaks that the past did not.
TIME_FREEDOM = 10  # Twice the amplitudes that a series fits, which flatter its forecasts.

# The volatility.
VOLATILITY_MEMORIES = (3.0, 9.0, 27.0, 81.0)  # In steps: from days of trading to months.
VOLATILITY_FADE = 2.0  # Volatility feeds itself, and so lasts this much longer than its memory.
CLEAR_SIGN = 3.0  # Standard errors, for an input to foretell the volatility. Spells reach 2.
VOLATILITY_COST = 2.0  # In log likelihoods, if recent errors were to decide all.
VOLATILITY_DOUBT = 0.5  # For dividing a weight by e. A steady past does not prove it to be 0.
LEAST_PERSISTENCE = 1e-4  # Of a weight, whose logarithm must exist.
MOST_PERSISTENCE = 50.0  # So the usual size keeps a part.
LARGEST_SHOCK = 10.0  # In mean errors. A larger one is a slip, or says no more.
SIZE_SHAPE = 1.5  # Of the gamma law that an error's size is taken to follow: 1.75 if it is normal.
DOUBT_DEGREES, DOUBT_SIZE = 8, 0.884  # Of the t law whose levels a doubt moves, and its mean size.
