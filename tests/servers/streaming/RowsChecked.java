package com.example;

import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListenerEvent;

/** A custom event, as a job would post it on the listener bus. */
public class RowsChecked implements SparkListenerEvent {
    public final String table = "payments";
    public final long accepted;
    public final long rejected;

    private RowsChecked(long accepted, long rejected) {
        this.accepted = accepted;
        this.rejected = rejected;
    }

    public static void post(SparkContext context, long accepted, long rejected) {
        context.listenerBus().post(new RowsChecked(accepted, rejected));
    }
}
