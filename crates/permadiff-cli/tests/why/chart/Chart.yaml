apiVersion: v2
name: pg
version: 1.0.0
description: A database that is never started, with the habits of public charts.
