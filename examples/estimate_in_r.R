# Estimates the MI of each sample that `mibench export --format csv` wrote, with base R alone.
# Usage: Rscript estimate_in_r.R SAMPLES_FOLDER ESTIMATES.csv

# The Gaussian MI, in nats, between the first few principal components of x and of y.
estimate <- function(x, y, components = 4) {
  leading <- function(side) prcomp(side, rank. = components)$x
  -sum(log(1 - cancor(leading(x), leading(y))$cor^2)) / 2
}

arguments <- commandArgs(trailingOnly = TRUE)
samples <- read.csv(file.path(arguments[1], "samples.csv"))
for (i in seq_len(nrow(samples))) {
  rows <- read.csv(file.path(arguments[1], samples$file[i]), colClasses = "numeric")
  x <- as.matrix(rows[startsWith(names(rows), "x_")])
  y <- as.matrix(rows[startsWith(names(rows), "y_")])
  began <- proc.time()[["elapsed"]]
  samples$nats[i] <- estimate(x, y)
  samples$seconds[i] <- proc.time()[["elapsed"]] - began
}
write.csv(samples, arguments[2], row.names = FALSE)
