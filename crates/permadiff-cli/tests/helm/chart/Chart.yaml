apiVersion: v2
name: pg
version: 1.0.0
description: A database with the habits of public charts that make upgrades hard to foresee
