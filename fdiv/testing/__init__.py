"""Contract checks, for the author of a divergence, a model, an optimizer or a selector.

They run on small generated samples, and do not need pytest. Each also fails a component that
touches NumPy's global generator.

Every component:

- `settings_only`: the class is frozen and keyword-only, and holds only its attrs fields.
- `pickling`: a pickled copy is equal, so the class must stand at a module's top level.
- `config_round_trip`: its settings, written as JSON and read back, build an equal component.
- `determinism`: the same input and seed give the same answer.
- `inputs_untouched`: it writes to no array that it is given.

A divergence:

- `derivatives`: slopes and curvatures match finite differences.
- `convexity`: no curvature is negative, and each is constant if `quadratic` is true.
- `tight_bound`: the expected loss is least at the true ratio, and 0 for equal samples.
- `link`: the five link methods agree with each other.
- `extremes`: the ratio, its log and the losses at clipped scores stay finite for huge scores.

A model, under each of "pearson", "kl" and "relative-pearson" that it does not refuse:

- `scores`: they have the right shape, are finite far away, and ignore the other rows scored.
- `learning`: some grid point beats the constant ratio on fresh rows.
- `fit_pickling`, `storage`: a pickled or a restored fit gives the same scores.
- `holdout`: an overridden `holdout_scores` matches the loop over `fit` to 1e-4.
- `leave_one_out`: it removes each row's pull on its own score, as measured by refitting. It may
  keep the centres and the 1/n weights, and take one Newton step.
- `gradient`: `value` is what `fit` attains, and the gradient matches finite differences.
- `streaming`: refitting the pilot's own rows gives the pilot back to a tenth of its scores' spread,
  the block size does not matter, and further rows of either sample count.
- `equal_weights`, `whole_weights`: weights of 1 change nothing, and whole ones act as repeats.
- `weighted_holdout`, `weighted_leave_one_out`, `weighted_gradient`, `weighted_streaming`: each of
  those methods follows the weights too.
- `features`: `means` and `columns` agree with `transform`; a labelling's statistics are its own.
- `one_class`: its scores meet the contract of `OneClassFit`.
- `segmentation`: a large step is found within two rows, the same twice, with the series untouched;
  `n_changes` and `min_length` are honoured or refused.
- `sliding`: the boundaries increase and leave a window on each side; the score peaks at a step.

A paired model, on labels and on numbers unless it refuses them:

- `paired_ratio`: it beats the constant on fresh pairs, and has a mean near 1 on shuffled ones. Log
  ratios are finite, and the same alone, crossed, pickled and restored.
- `paired_determinism`: a seed gives one fit.
- `conditional`: a density integrates to 1, and the probabilities of counts sum to 1.
- `information`: it finds a strong dependence, and its column.
- `product_features`: they are centred and ignore the pairing; statistics grow with dependence.

An optimizer:

- `orthonormality`: one to three directions of four are orthonormal, with a valid status and trace.
- `recovery`: it finds a plain difference in mean and spread, with a cosine above 0.9.
- `proposals`: their names do not depend on the rows, nor their results on the order of the calls.
- `weights`: if it takes them, it finds the direction of the heavy rows.
- `move`: a `LineSearchOptimizer` starts at the basis, stays orthonormal and goes uphill.

A selector, offered the constant, the true ratio, its reverse, and noise:

- `choice`: it picks the true ratio, and gives it the least loss.
- `splits`: no row is in both parts of a split, and no part is empty.
- `held_out_scores`: they are those of the choice or the blend, and a blend is declared.
- `groups`, `weights`: if it takes them, no group is split, and the heavy rows decide.
"""

from fdiv.testing._runner import Check, check_component, contract_checks

__all__ = ["Check", "check_component", "contract_checks"]
