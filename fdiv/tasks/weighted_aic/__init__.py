"""The AIC under covariate shift. Its call is `fdiv.sklearn.weighted_aic`."""
