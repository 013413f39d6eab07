"""Forecast five years of carbon dioxide at Mauna Loa. Needs scikit-learn and statsmodels.

statsmodels ships the weekly series, which Keeling and Whorf of the Scripps Institution measured.
"""

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.datasets import co2

from sinpe_fast.sklearn import PeriodicEncoder

weeks = co2.load().data.dropna().rename_axis("when").reset_index()
weeks["years"] = (weeks["when"] - weeks["when"].min()) / pd.Timedelta(days=365.25)
past, future = weeks[weeks["when"] < "1997"], weeks[weeks["when"] >= "1997"]

trend = PolynomialFeatures(2), ["years"]
season = PeriodicEncoder("year", harmonics=3), ["when"]

print(f"Fitted on {len(past)} weeks. The mean error over the next {len(future)} weeks is:")
for label, parts in {"trend alone": [trend], "trend and season": [trend, season]}.items():
    model = make_pipeline(make_column_transformer(*parts), LinearRegression())
    forecast = model.fit(past, past["co2"]).predict(future)
    print(f"{label:18}{mean_absolute_error(future['co2'], forecast):.2f} ppm")
