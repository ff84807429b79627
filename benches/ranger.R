# Fits ranger on the cells that peers.py wrote; prints the seconds taken, then its predictions.
arguments <- commandArgs(trailingOnly = TRUE)
sizes <- setNames(as.list(as.integer(arguments[2:6])), c("train", "p", "test", "mtry", "threads"))
cells <- file(arguments[1], "rb")
read_matrix <- function(n) {
  matrix(readBin(cells, "double", n * sizes$p), n, dimnames = list(NULL, paste0("x", 1:sizes$p)))
}
x <- read_matrix(sizes$train)
y <- readBin(cells, "double", sizes$train)
if (arguments[7] == "True") y <- factor(y)
invisible(loadNamespace("ranger"))
seconds <- system.time(
  model <- ranger::ranger(
    x = x, y = y, num.trees = 100, mtry = sizes$mtry, min.node.size = 1, oob.error = FALSE,
    num.threads = sizes$threads, seed = 1, verbose = FALSE
  )
)[["elapsed"]]
predictions <- predict(model, read_matrix(sizes$test), verbose = FALSE)$predictions
cat(seconds, as.character(predictions), "\n")
