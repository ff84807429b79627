# Writes expected.json: rpart's cp tables and pruned trees on tables that ship with R.
# Run it from this directory with `Rscript expected.R`; it needs rpart and jsonlite.
library(rpart)

case <- function(package, table, formula, min_leaf, cp) {
  list(package = package, table = table, formula = formula, min_leaf = min_leaf, cp = cp)
}

cases <- list(
  case("rpart", "kyphosis", Kyphosis ~ Age + Number + Start, 7, 0.01),
  case("datasets", "iris", Species ~ Sepal.Length + Sepal.Width + Petal.Length + Petal.Width, 3, 0),
  case("rpart", "stagec", ploidy ~ age + eet + g2 + grade + gleason, 5, 0),
  case("survival", "flchain", sex ~ age + kappa + lambda + creatinine + chapter, 20, 0.002),
  case("survival", "pbc", sex ~ age + bili + chol + albumin + copper + ast + protime, 4, 0),
  case("survival", "veteran", celltype ~ time + karno + diagtime + age, 9, 0.01),
  case("survival", "retinopathy", type ~ laser + eye + futime + risk, 15, 0.005),
  case("rpart", "solder", Opening ~ Solder + Mask + PadType + skips, 15, 0.003),
  case("rpart", "solder", Solder ~ Opening + Mask + PadType + skips, 10, 0.001),
  case("rpart", "solder", skips ~ Opening + Solder + Mask + PadType, 7, 0.001),
  case("rpart", "cu.summary", Price ~ Country + Type, 4, 0.001),
  case("datasets", "ChickWeight", weight ~ Time + Chick, 7, 0.001),
  case("datasets", "quakes", mag ~ lat + long + depth + stations, 10, 0.001),
  case("lattice", "barley", yield ~ variety + site, 3, 0),
  case("survival", "veteran", time ~ celltype + karno + diagtime + age, 5, 0)
)

# rpart puts the child with the lower value on the left, so nodes are compared without their order.
nodes <- function(tree) {
  frame <- tree$frame
  classes <- attr(tree, "ylevels")
  list(
    depth = floor(log2(as.numeric(rownames(frame)))),
    feature = ifelse(frame$var == "<leaf>", NA, as.character(frame$var)),
    n_samples = frame$n,
    value = if (is.null(classes)) frame$yval else apply(frame$yval2[, 1 + seq_along(classes), drop = FALSE], 1, max) / frame$n
  )
}

run <- function(case) {
  columns <- all.vars(case$formula)
  data <- na.omit(getExportedValue(case$package, case$table)[, columns])
  data[] <- lapply(data, function(x) if (is.factor(x)) factor(as.character(x)) else x)
  # A held-out value halfway between two others would go right here and left in rfcv. Bending the
  # scale keeps the order of the values, and leaves none of them on a threshold.
  data[-1] <- lapply(data[-1], function(x) if (is.numeric(x)) sqrt(abs(x) + pi) * sign(x) else x)
  control <- rpart.control(
    minbucket = case$min_leaf, minsplit = 2 * case$min_leaf, cp = case$cp,
    xval = (seq_len(nrow(data)) - 1) %% 7 + 1, maxsurrogate = 0, maxcompete = 0
  )
  tree <- rpart(case$formula, as.data.frame(data), control = control)
  table <- as.data.frame(tree$cptable)
  names(table) <- c("cp", "n_splits", "rel_error", "xerror", "xstd")
  trees <- lapply(c(case$cp, 0.0123, 0.0456), function(cp) list(cp = cp, nodes = nodes(prune(tree, cp))))
  list(
    package = case$package, table = case$table, target = columns[1], features = I(columns[-1]),
    min_leaf = case$min_leaf, cp = case$cp, cp_table = lapply(table, I),
    trees = lapply(trees, function(tree) list(cp = tree$cp, nodes = lapply(tree$nodes, I)))
  )
}

lines <- sapply(cases, function(case) jsonlite::toJSON(run(case), auto_unbox = TRUE, digits = I(13), na = "null"))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "expected.json")
