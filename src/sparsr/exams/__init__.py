"""Whole exams: one volume for each contrast, all on one grid."""
