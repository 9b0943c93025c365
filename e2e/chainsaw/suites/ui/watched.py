import os
import time

from pyspark import SparkContext

with SparkContext() as context:
    context.setJobDescription("Adding up")
    context.parallelize(range(10), 1).sum()
    while not os.access("/spark-events/.stop", os.F_OK):
        time.sleep(0.5)
